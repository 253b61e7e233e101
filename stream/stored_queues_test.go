package stream_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/weirstream/weir/internal/kinesistest"
)

// kinesisServer is a stream whose clock starts at fixtureArrival in any year, so that its records never expire.
type kinesisServer struct {
	serving
	// Steps has what was done to it: "split" for its first shard, or a record.
	Steps []string
	// Received has each record that a sink has put, once.
	Received []string `json:",omitempty"`
	fake     *kinesistest.Server
}

func (s *kinesisServer) start(f *fixture) string {
	s.fake = kinesistest.Start(f, 1)
	s.fake.Advance(time.Until(fixtureArrival))
	if done := s.Steps; done != nil {
		s.Steps = nil
		s.take(done...)
		s.fake.Advance(time.Hour)
	}
	// weir tells a stream from another of its name by the instant of its creation.
	created := regexp.MustCompile(`("StreamCreationTimestamp":)[^,}]+`)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".PutRecords") && (s.receive(r) != nil || s.blocked.Load()) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		reply := httptest.NewRecorder()
		s.fake.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(created.ReplaceAll(reply.Body.Bytes(), fmt.Appendf(nil, "${1}%d.5", fixtureArrival.Unix()-1))) // the client may have gone
	}))
	f.Cleanup(front.Close)
	return front.Listener.Addr().String()
}

func (s *kinesisServer) take(steps ...string) {
	s.Steps = append(s.Steps, steps...)
	for _, step := range steps {
		if step == "split" {
			s.fake.Split(0)
		} else {
			s.fake.Put(step[:len(`{"k":"a"`)], step)
		}
	}
}

// receive notes the records of a call, and leaves its body to be read again.
func (s *kinesisServer) receive(r *http.Request) error {
	var body bytes.Buffer
	var call struct {
		DryRun  bool
		Records []struct{ Data []byte }
	}
	err := json.NewDecoder(io.TeeReader(r.Body, &body)).Decode(&call)
	r.Body = io.NopCloser(&body)
	s.Lock()
	defer s.Unlock()
	for _, record := range call.Records {
		if !call.DryRun && !slices.Contains(s.Received, string(record.Data)) {
			s.Received = append(s.Received, string(record.Data))
		}
	}
	return err
}

func (s *kinesisServer) received() []string {
	s.Lock()
	defer s.Unlock()
	return slices.Clone(s.Received)
}

// results gives what a consumer would keep that drops repeats by their ids. It leaves the ids out, since each pipeline has its own.
func (s *kinesisServer) results(f *fixture) (rows []string) {
	ids := map[string]bool{}
	for _, record := range s.received() {
		row, id, _ := strings.Cut(record, `,"_id":`)
		if ids[id] {
			f.Errorf("another row has the id of %s", record)
		}
		ids[id], rows = true, append(rows, row)
	}
	return rows
}

// brokerServer is a JMS topic over AMQP 1.0. It loses every acknowledgement, and so gives each receiver all that it has.
type brokerServer struct {
	serving
	// Subscriptions has the client id and name of each that was read.
	Subscriptions []string
	// Messages has the bodies. One with the word "object" is sent as a Java object, which weir cannot use.
	Messages []string
}

// The descriptors of AMQP's frames, and of the section that holds any value.
const (
	amqpOpen, amqpBegin, amqpAttach, amqpFlow, amqpTransfer = 0x10, 0x11, 0x12, 0x13, 0x14
	amqpDetach, amqpEnd, amqpClose, amqpValue               = 0x16, 0x17, 0x18, 0x77
)

func amqpFrame(kind byte, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(8+len(body))), []byte{2, kind, 0, 0}, body)
}

// amqpList encodes a frame's fields. But for its descriptor, that is a message whose value is a list.
func amqpList(descriptor byte, fields ...any) []byte {
	data, _ := (&amqp.Message{Value: fields}).MarshalBinary() // the fields are plain values
	data[2] = descriptor
	return data
}

func amqpMessage(body string) []byte {
	m := amqp.NewMessage([]byte(body))
	m.Properties = &amqp.MessageProperties{MessageID: "ID:" + body, CreationTime: new(fixtureArrival), GroupID: new("group")}
	m.ApplicationProperties = map[string]any{"colour": "red"}
	if strings.Contains(body, "object") {
		m.Annotations = amqp.Annotations{"x-opt-jms-msg-type": int8(1)}
	}
	data, _ := m.MarshalBinary() // it has plain values
	return data
}

func (s *brokerServer) start(f *fixture) string {
	return f.listen(func(conn net.Conn) {
		link := brokerLink{broker: s}
		for head := make([]byte, 8); ; {
			if _, err := io.ReadFull(conn, head); err != nil {
				return
			}
			reply := head
			if !bytes.HasPrefix(head, []byte("AMQP")) {
				body := make([]byte, binary.BigEndian.Uint32(head)-8)
				if _, err := io.ReadFull(conn, body); err != nil {
					return
				}
				reply = link.answer(body)
			} else if head[4] != 0 { // SASL lets anyone in
				reply = slices.Concat(head, amqpFrame(1, []byte("\x00\x53\x40\xc0\x0c\x01\xa3\x09ANONYMOUS")), amqpFrame(1, []byte("\x00\x53\x44\xc0\x03\x01\x50\x00")))
			}
			if _, err := conn.Write(reply); err != nil {
				return
			}
		}
	})
}

// brokerLink is the one link of a connection.
type brokerLink struct {
	broker       *brokerServer
	client, name string
	sent         uint32
}

func (l *brokerLink) answer(body []byte) (reply []byte) {
	const zero, window = uint32(0), uint32(1 << 30)
	if len(body) == 0 {
		return nil
	}
	var m amqp.Message
	_ = m.UnmarshalBinary(slices.Concat(body[:2], []byte{amqpValue}, body[3:])) // it can for an open and a flow
	switch fields, _ := m.Value.([]any); body[2] {
	case amqpOpen:
		l.client = fmt.Sprint(fields[0])
		return amqpFrame(0, amqpList(amqpOpen, "broker"))
	case amqpBegin:
		return amqpFrame(0, amqpList(amqpBegin, uint16(0), zero, window, window))
	case amqpAttach: // the same, with handle 0 in the role of the sender
		const nameLength = 13 // after the descriptor, the head of the list and the type of the name
		l.name = string(body[nameLength+1:][:body[nameLength]])
		return amqpFrame(0, bytes.Replace(body, []byte(l.name+"\x43\x41"), []byte(l.name+"\x43\x42"), 1))
	case amqpFlow:
		count, _ := fields[5].(uint32)
		credit, _ := fields[6].(uint32)
		for _, message := range l.broker.read(l.client + " " + l.name)[l.sent:] {
			reply = append(reply, amqpFrame(0, amqpList(amqpTransfer, zero, l.sent, []byte{byte(l.sent)}, zero), amqpMessage(message))...)
			l.sent++
		}
		if drain, _ := fields[8].(bool); drain {
			reply = append(reply, amqpFrame(0, amqpList(amqpFlow, zero, window, l.sent, window, zero, count+credit, zero))...)
		}
	case amqpDetach, amqpEnd, amqpClose:
		return amqpFrame(0, body)
	}
	return reply
}

func (s *brokerServer) read(subscription string) []string {
	s.Lock()
	defer s.Unlock()
	if !slices.Contains(s.Subscriptions, subscription) {
		s.Subscriptions = append(s.Subscriptions, subscription)
	}
	return s.Messages
}

// hold replaces the messages.
func (s *brokerServer) hold(messages []string) {
	s.Lock()
	defer s.Unlock()
	s.Messages = messages
}

// results gives the subscriptions. A second would have missed what came for the first.
func (s *brokerServer) results(*fixture) []string {
	s.Lock()
	defer s.Unlock()
	return slices.Clone(s.Subscriptions)
}
