package testenv

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// Database is a running SQL server with one empty database.
type Database struct {
	// URL is in the form that a pipeline file takes.
	URL string
	// Address is 127.0.0.1:PORT.
	Address string

	server  func() *exec.Cmd
	client  func(sql string) *exec.Cmd
	crash   syscall.Signal
	process *Process
}

// StartPostgres starts PostgreSQL with the database postgres and the user weir, who needs no password.
// Each setting is name=value.
func StartPostgres(t T, settings ...string) *Database {
	t.Helper()
	initdb, err := filepath.EvalSymlinks(program(t, "initdb", "postgresql", "/usr/lib/postgresql/*/bin"))
	Check(t, err)
	bin := filepath.Dir(initdb)
	dir, owner := unprivilegedDir(t)
	asOwner := func(name string, args ...string) *exec.Cmd {
		cmd := Command(filepath.Join(bin, name), args...)
		cmd.SysProcAttr.Credential, cmd.Dir = owner, dir
		return cmd
	}
	output(t, asOwner("initdb", "-D", dir, "-U", "weir", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"))

	// SIGQUIT ends the server with no checkpoint, as a crash does, but takes its children along.
	d := &Database{Address: FreeAddress(t), crash: syscall.SIGQUIT}
	d.URL = "postgres://weir@" + d.Address + "/postgres?sslmode=disable"
	host, port, _ := net.SplitHostPort(d.Address)
	args := []string{"-D", dir, "-h", host, "-p", port, "-k", "", "-c", "timezone=UTC"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	d.server = func() *exec.Cmd { return asOwner("postgres", args...) }
	d.client = func(sql string) *exec.Cmd {
		return Command(filepath.Join(bin, "psql"), "-XqAt", "-F", "\t", "-P", "null=NULL", "-v", "ON_ERROR_STOP=1", "-c", sql, d.URL)
	}
	d.Start(t)
	return d
}

// unprivilegedDir makes a directory for a server that refuses to run as root, and says whom to run it as.
func unprivilegedDir(t T) (string, *syscall.Credential) {
	t.Helper()
	if os.Geteuid() != 0 {
		return t.TempDir(), nil
	}
	nobody, err := user.Lookup("nobody")
	Check(t, err)
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	dir, err := os.MkdirTemp("", "weir-testenv-") // another user cannot reach into t.TempDir
	Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	Check(t, os.Chown(dir, uid, gid))
	return dir, &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

// StartMariaDB starts MariaDB with the database weir and the user weir, whose password is testsecret.
// Each flag goes to the server as it is.
func StartMariaDB(t T, flags ...string) *Database {
	t.Helper()
	server := program(t, "mariadbd", "mariadb-server-core", "/usr/sbin")
	client := program(t, "mariadb", "mariadb-client-core")
	dir := t.TempDir()
	// A server that starts deletes the temporary tables in its tmpdir, whoever made them.
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--innodb-log-file-size=16M"}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	Run(t, program(t, "mariadb-install-db", "mariadb-server-core"), append(common, "--skip-test-db", "--skip-name-resolve", "--force")...)
	grants := WriteFile(t, dir, "init.sql", "CREATE DATABASE IF NOT EXISTS weir;\n"+
		"GRANT ALL ON *.* TO 'weir'@'127.0.0.1' IDENTIFIED BY '"+SecretKey+"' WITH GRANT OPTION;\n")
	return serveMySQL(t, server, client, slices.Concat(common, []string{"--init-file=" + grants}, flags))
}

// StartMySQL is StartMariaDB for MySQL itself. It never looks on PATH, where mysqld and mysql may be MariaDB's.
func StartMySQL(t T, flags ...string) *Database {
	t.Helper()
	const version = "9.6.0"
	home := Install(t, "mysql", version, func(dir string) {
		Check(t, os.RemoveAll(dir))
		Run(t, "micromamba", "create", "-q", "-y", "-p", dir, "--override-channels", "-c", "conda-forge", "mysql-server="+version, "mysql-client="+version)
	})
	server, dir := filepath.Join(home, "bin", "mysqld"), t.TempDir()
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--innodb-redo-log-capacity=16M",
		"--skip-log-bin", "--performance-schema=OFF"}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	grants := WriteFile(t, dir, "init.sql", "CREATE DATABASE weir;\n"+
		"CREATE USER 'weir'@'127.0.0.1' IDENTIFIED BY '"+SecretKey+"';\nGRANT ALL ON *.* TO 'weir'@'127.0.0.1' WITH GRANT OPTION;\n")
	Run(t, server, append(common, "--initialize-insecure", "--init-file="+grants)...)
	return serveMySQL(t, server, filepath.Join(home, "bin", "mysql"), slices.Concat(common, []string{"--mysqlx=OFF"}, flags))
}

// serveMySQL starts MySQL or MariaDB on a data directory that is ready.
func serveMySQL(t T, server, client string, args []string) *Database {
	t.Helper()
	d := &Database{Address: FreeAddress(t), crash: syscall.SIGKILL}
	d.URL = "mysql://weir:" + SecretKey + "@" + d.Address + "/weir"
	host, port, _ := net.SplitHostPort(d.Address)
	// The socket's path is relative to the data directory, whose own path may be too long for a socket.
	args = append(args, "--bind-address="+host, "--port="+port, "--socket=server.sock", "--skip-name-resolve", "--character-set-server=utf8mb4")
	d.server = func() *exec.Cmd { return Command(server, args...) }
	d.client = func(sql string) *exec.Cmd {
		return Command(client, "--no-defaults", "--default-character-set=utf8mb4", "-BN", "-h", host, "-P", port,
			"-uweir", "-p"+SecretKey, "-e", sql, "weir")
	}
	d.Start(t)
	return d
}

// Start starts the server again after Crash, on the same port and data, and waits until it answers.
func (d *Database) Start(t T) {
	t.Helper()
	d.process = Start(t, d.server())
	t.Cleanup(d.Crash)
	d.process.Await(t, "the database to start", func() error { return d.client("SELECT 1").Run() })
}

// Crash ends the server without warning.
func (d *Database) Crash() {
	d.process.Signal(d.crash)
	<-d.process.Done()
}

// Query runs SQL through the database's own client. It returns a line for each row, with tabs
// between the columns and NULL spelled out.
func (d *Database) Query(t T, sql string) string {
	t.Helper()
	return output(t, d.client(sql))
}
