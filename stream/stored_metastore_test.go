package stream_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// metastoreServer is a Hive metastore with room for one table. It keeps each Thrift struct as it was sent.
type metastoreServer struct {
	serving
	Table      []byte
	Partitions [][]byte
}

// thriftField returns the bytes of a field of a struct, or of one within that, and so on.
func thriftField(ctx context.Context, data []byte, ids ...int16) []byte {
	if len(ids) == 0 {
		return data
	}
	rest := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(data)}
	for p := thrift.NewTBinaryProtocolConf(rest, nil); ; {
		_, kind, id, err := p.ReadFieldBegin(ctx)
		from := len(data) - rest.Len()
		if err != nil || kind == thrift.STOP || p.Skip(ctx, kind) != nil {
			return nil
		}
		if id == ids[0] {
			return thriftField(ctx, data[from:len(data)-rest.Len()], ids[1:]...)
		}
	}
}

// thriftStruct returns a struct whose one field is another.
func thriftStruct(id byte, inner []byte) []byte {
	return slices.Concat([]byte{thrift.STRUCT, 0, id}, inner, []byte{thrift.STOP})
}

func (s *metastoreServer) start(f *fixture) string {
	ctx := f.Context()
	return f.listen(func(conn net.Conn) {
		for {
			var call bytes.Buffer
			p := thrift.NewTBinaryProtocolConf(thrift.NewStreamTransport(io.TeeReader(conn, &call), conn), nil)
			method, _, _, err := p.ReadMessageBegin(ctx)
			if err != nil || p.Skip(ctx, thrift.STRUCT) != nil {
				return
			}
			head := call.Next(12 + len(method))
			head[3] = byte(thrift.REPLY)
			if _, err := conn.Write(slices.Concat(head, s.answer(ctx, method, call.Bytes()))); err != nil {
				return
			}
		}
	})
}

func (s *metastoreServer) answer(ctx context.Context, method string, args []byte) []byte {
	const result, noSuchObject, metaException, listHead = 0, 2, 3, 5
	s.Lock()
	defer s.Unlock()
	empty := []byte{thrift.STOP}
	switch method {
	case "get_table_req":
		if s.Table == nil {
			return thriftStruct(noSuchObject, empty)
		}
		return thriftStruct(result, thriftStruct(1, s.Table))
	case "create_table":
		s.Table = thriftField(ctx, args, 1)
	case "get_partition":
		for _, partition := range s.Partitions {
			if bytes.Equal(thriftField(ctx, partition, 1), thriftField(ctx, args, 3)) {
				return thriftStruct(result, partition)
			}
		}
		return thriftStruct(noSuchObject, empty)
	case "add_partitions_req":
		if s.blocked.Load() {
			return thriftStruct(metaException, empty)
		}
		// Two files of a new partition may both add it.
		if added := thriftField(ctx, args, 1, 3)[listHead:]; !slices.ContainsFunc(s.Partitions, func(p []byte) bool { return bytes.Equal(p, added) }) {
			s.Partitions = append(s.Partitions, added)
		}
	}
	return empty
}

// results gives each partition's location.
func (s *metastoreServer) results(f *fixture) (lines []string) {
	const storage, location, textHead = 6, 2, 4
	s.Lock()
	defer s.Unlock()
	for _, partition := range s.Partitions {
		lines = append(lines, string(thriftField(f.Context(), partition, storage, location)[textHead:]))
	}
	return lines
}
