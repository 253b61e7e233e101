package blob

import (
	"context"
	"net"
	"time"
)

const dialTimeout = 4 * time.Second

// dialWatched returns a dialer whose connections are watchedConns.
func dialWatched(stall time.Duration) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, stall}, nil
	}
}

// watchedConn fails when no byte has moved either way for a while. A limit on the whole request
// would have to choose between a slow link and noticing a dead one.
type watchedConn struct {
	net.Conn
	stall time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall))
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall))
	return c.Conn.Write(p)
}
