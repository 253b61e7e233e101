package storetest

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
)

// Cut is a point in a reply at which a server hangs up.
type Cut string

// The cuts.
const (
	BeforeReply Cut = "before the reply"
	AfterHeader Cut = "after the header"
	WithinBody  Cut = "within the body"
)

// Cuts lists them all.
func Cuts() []Cut { return []Cut{BeforeReply, AfterHeader, WithinBody} }

// HangUp is a Hook that lets a request take effect, sends its reply up to the cut, and closes the connection.
func (c Cut) HangUp(w http.ResponseWriter, r *http.Request, server http.Handler) {
	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, r)
	if body := reply.Body.Bytes(); c != BeforeReply && len(body) > 0 {
		maps.Copy(w.Header(), reply.Header())
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		if w.WriteHeader(reply.Code); c == WithinBody {
			_, _ = w.Write(body[:len(body)/2])
		}
		_ = http.NewResponseController(w).Flush()
	}
	panic(http.ErrAbortHandler)
}
