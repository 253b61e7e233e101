package stream_test

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// fixtureServer stands in for a service. A fixture keeps what it holds in NAME.json, which is its exported fields.
type fixtureServer interface {
	sync.Locker
	// start serves what the fields hold, and returns HOST:PORT.
	start(f *fixture) string
	// results lists what weir has left there for others to read.
	results(f *fixture) []string
}

// serving is what the stand-ins share. The lock guards their exported fields.
type serving struct {
	sync.Mutex
	// blocked makes the server refuse the call by which weir would finish its work.
	blocked atomic.Bool
}

// startServers starts each server whose address the pipeline file asks for.
func (f *fixture) startServers() {
	f.servers = map[string]fixtureServer{
		"s3": &f.s3, "azure": &f.azure, "metastore": &f.metastore, "kinesis": &f.kinesis, "broker": &f.broker,
	}
	for name, server := range f.servers {
		if !slices.ContainsFunc(f.lines("p.yaml"), func(line string) bool { return strings.Contains(line, name+".address") }) {
			delete(f.servers, name)
			continue
		}
		f.readJSON(name, server)
		f.put(name+".address", []byte(server.start(f)), time.Now())
	}
}

// readJSON reads NAME.json, if the fixture has it.
func (f *fixture) readJSON(name string, into any) (found bool) {
	text, err := os.ReadFile(f.path(name + ".json"))
	if errors.Is(err, os.ErrNotExist) {
		return false
	}
	f.check(errors.Join(err, json.Unmarshal(text, into)))
	return true
}

func (f *fixture) saveServers() {
	for name, server := range f.servers {
		server.Lock()
		text := f.marshal(server)
		server.Unlock()
		f.put(name+".json", text, fixtureArrival)
	}
}

// listen hands each connection to serve until the test ends, and returns the address.
func (f *fixture) listen(serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			defer conn.Close() // with the listener, if the client has not hung up by then
			running.Go(func() {
				defer conn.Close()
				serve(conn)
			})
		}
	})
	f.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}
