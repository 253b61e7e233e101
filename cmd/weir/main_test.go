package main

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestBadUsage(t *testing.T) {
	const example = "../../examples/speeding/speeding.yaml"
	for line, want := range map[string]string{
		"rnu":                                     "run",
		"run":                                     "give one pipeline file",
		"run missing.yaml":                        "no such file",
		"run FILE --onec":                         "unknown flag",
		"run FILE --log-level loud":               "debug, info, warn or error",
		"run FILE --once --standby":               "only replica",
		"run FILE --max-rows -1":                  "negative",
		"run FILE --listen 4780":                  "HOST:PORT",
		"checkpoint FILE":                         "show, list or dump",
		"checkpoint dump FILE":                    `"query" not set`,
		"checkpoint dump FILE --query x":          "choose from top_speed",
		"seek FILE --source ride --to 0=1":        `did you mean "rides"`,
		"seek FILE --source rides --to noon":      "earliest, latest",
		"reset FILE --query=":                     "--query is empty",
		"schema FILE --source rides --format csv": "none of the others",
		"test FILE":                               "this is a pipeline",
	} {
		_, stderr := weir(t, 2, strings.Fields(strings.Replace(line, "FILE", example, 1))...)
		contains(t, stderr, want)
	}
}

func TestCheckAndTest(t *testing.T) {
	stdout, _ := weir(t, 0, "check", "../../examples/speeding/speeding.yaml")
	contains(t, stdout, "top_speed DOUBLE, day DATE", "topic speeding-alerts", "exactly once")
	failing := filepath.Join(t.TempDir(), "t.yaml")
	must(t, os.WriteFile(failing, []byte("pipeline: {sources: {e: {}}}\nsteps: [{expect: {_rejects: [{reason: late}]}}]"), 0o600))
	stdout, stderr := weir(t, 1, "test", "../../examples/speeding/speeding_test.yaml", failing)
	contains(t, stdout+stderr, "ok    a speeding vehicle", "FAIL  "+failing, "1 of 4 tests failed")
}

// hangUp returns the address of a server that drops every connection.
func hangUp(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func fetch(t *testing.T, log, path string) (int, string) {
	t.Helper()
	reply, err := http.Get(regexp.MustCompile(`http=(\S+)`).FindStringSubmatch(log)[1] + path)
	must(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	must(t, err)
	return reply.StatusCode, string(body)
}

func TestUnreachableBrokerIsNamedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	address := hangUp(t)
	must(t, os.WriteFile(s.file, []byte("name: p\nkafka: {brokers: ["+address+"], sasl: {mechanism: plain, user: u, password: hunter22}}"+copier), 0o600))
	checking, running := start(t, "check", s.file, "--connect"), start(t, "run", s.file, "--listen", "127.0.0.1:0", "--log-level", "debug")
	running.stderr.await(t, "retrying")
	_, status := fetch(t, running.stderr.String(), "/v1/status")
	if ready, _ := fetch(t, running.stderr.String(), "/readyz"); ready != http.StatusServiceUnavailable || checking.status() != 1 {
		t.Errorf("/readyz answers %d, and check ends with %d", ready, checking.status())
	}
	for _, text := range []string{status, checking.stdout.String(), strings.SplitN(running.stderr.String(), "retrying", 2)[1]} {
		if contains(t, text, address); strings.Contains(text, "hunter22") {
			t.Errorf("the password shows in:\n%s", text)
		}
	}
}

func TestUnreachableBucketIsNamed(t *testing.T) {
	t.Parallel()
	address := hangUp(t)
	bucket := `url: s3://fleet/x, s3: {endpoint: "http://` + address + `", access_key_id: id, secret_access_key: hunter22}`
	s := newSite(t, strings.Replace(copier, "url: out", bucket, 1))
	stdout, stderr := weir(t, 1, "check", s.file, "--connect")
	contains(t, stdout+stderr, "s3://fleet", address, "do not work: sink out\n")
}

// spawn starts weir as a process of its own.
func spawn(t *testing.T, args ...string) (cmd *exec.Cmd, stdout, stderr *output) {
	cmd, stdout, stderr = exec.CommandContext(t.Context(), os.Args[0], args...), new(output), new(output)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), asWeir+"=1"), stdout, stderr
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd, stdout, stderr
}

func TestSIGTERMRollsOpenFiles(t *testing.T) {
	t.Parallel()
	s := newSite(t, copier+"  seen: {from: e, type: console}")
	s.send(`{"n":1}`)
	cmd, stdout, stderr := spawn(t, "run", s.file)
	stdout.await(t, `{"n":1}`)
	sameLines(t, s.files("out/*.jsonl"))
	if status, body := fetch(t, stderr.String(), "/readyz"); status != http.StatusOK {
		t.Errorf("/readyz answers %d: %s", status, body)
	}
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, stderr)
	}
	sameLines(t, s.files("out/*.jsonl"), `{"n":1}`)
}

func TestSecondSignalExitsAtOnce(t *testing.T) {
	t.Parallel()
	bucket := `url: s3://fleet/x, s3: {endpoint: "http://` + hangUp(t) + `", access_key_id: id, secret_access_key: hunter22}`
	s := newSite(t, strings.Replace(copier, "url: out", bucket, 1)+"  seen: {from: e, type: console}")
	s.send(`{"n":1}`)
	cmd, stdout, stderr := spawn(t, "run", s.file)
	stdout.await(t, `{"n":1}`)
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	stderr.await(t, "signal again")
	time.Sleep(2 * signalEcho)
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("exit status %d", cmd.ProcessState.ExitCode())
	}
	contains(t, stderr.String(), "stopped at once")
}

func TestDemo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd, stdout, stderr := spawn(t, "demo", "--dir", dir)
	stdout.await(t, "car-")
	must(t, cmd.Process.Signal(os.Interrupt))
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, stderr)
	}
	contains(t, stdout.String(), filepath.Join(dir, "lake"), filepath.Join(dir, "demo.yaml"))
	if files, _ := filepath.Glob(filepath.Join(dir, "lake/day=*/*.parquet")); len(files) == 0 {
		t.Error("there is no Parquet file")
	}
}
