package hooks

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/internal/value"
)

const (
	// tempFail is EX_TEMPFAIL, the exit status by which a command reports an outage.
	tempFail = 75
	// maxVariable keeps a huge header field out of the environment, where it would stop every command from starting.
	maxVariable = 32 << 10
	// keptOutput is how much of a command's last output is held, and shownOutput how much an error quotes.
	keptOutput, shownOutput = 32 << 10, 1000
	// pipeGrace is how long a child that outlives the command may keep its output open.
	pipeGrace = time.Second
)

const namePattern = `([\pL_][\pL\pN_]*)`

// command is the action of a hook with `exec`.
type command struct {
	Exec  *options.Node     `yaml:"exec" required:"true"`
	Env   map[string]string `yaml:"env"`
	Stdin string            `yaml:"stdin"`

	dir, program string
	args         []argument
}

// argument is a text, or else a name.
type argument struct {
	node       *options.Node
	text, name string
}

func newCommand(node *options.Node, when connectors.Moment) (action, error) {
	c := &command{}
	err := node.Decode(c)
	if err != nil {
		return nil, err
	}
	var words []string
	if err := c.Exec.Decode(&words); err != nil {
		return nil, err
	}
	switch {
	case c.Exec.Kind() != options.List || len(words) == 0 || words[0] == "":
		return nil, node.Errorf("exec", `there is no shell: write the program and each argument in a list, as in exec: [./load.sh, ":path"]`)
	case strings.HasPrefix(words[0], ":"):
		return nil, c.Exec.Children()[0].Errorf("", "the program cannot be a :name")
	case c.Stdin != "" && (c.Stdin != "file" || !slices.Contains(loadMoments, when)):
		return nil, node.Errorf("stdin", "the only choice is stdin: file, for file_published and the moments of a load")
	}
	for name := range c.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return nil, node.Errorf("env", "%q cannot be the name of a variable", name)
		}
	}
	if c.dir, err = filepath.Abs(c.Exec.Path(".")); err != nil {
		return nil, err
	}
	if c.program = words[0]; filepath.Base(c.program) != c.program && !filepath.IsAbs(c.program) {
		c.program = filepath.Join(c.dir, c.program)
	}
	return c, c.parseArguments(words)
}

func (c *command) parseArguments(words []string) error {
	whole := regexp.MustCompile(`^:(:?)` + namePattern + `$`)
	shell := slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, filepath.Base(c.program))
	takesScript := regexp.MustCompile(`^-[a-zA-Z]*c[a-zA-Z]*$`)
	for i, word := range words[1:] {
		arg := argument{node: c.Exec.Children()[i+1], text: word}
		switch match := whole.FindStringSubmatch(word); {
		case match == nil:
		case match[1] != "":
			arg.text = word[1:]
		case shell && takesScript.MatchString(words[i]):
			return arg.node.Errorf("", "the shell would run this value as a script; pass it after the script, or read $%s there", variable(match[2]))
		default:
			arg.name = match[2]
		}
		c.args = append(c.args, arg)
	}
	return nil
}

func (c *command) checkNames(known scope) error {
	inside := regexp.MustCompile(`[\s='"(,]:` + namePattern + `|^:` + namePattern + `[^\pL\pN_]`)
	for _, arg := range c.args {
		if arg.name != "" {
			if err := known.check(arg.name); err != nil {
				return arg.node.Wrap(err)
			}
			continue
		}
		for _, match := range inside.FindAllStringSubmatchIndex(arg.text, -1) {
			from, to := max(match[2], match[4]), max(match[3], match[5])
			if name := arg.text[from:to]; known.has(name) {
				return arg.node.ErrorAt(from-1, fmt.Errorf(
					":%s is never spliced into a text; make it an argument of its own, or read the variable %s", name, variable(name)))
			}
		}
	}
	return nil
}

func variable(name string) string { return "WEIR_" + strings.ToUpper(name) }

func (c *command) String() string {
	var words []string
	for _, node := range c.Exec.Children() {
		word, _ := node.Text()
		if word = node.Secrets().Text(word); word == "" || strings.ContainsAny(word, " \t\n\"") {
			word = strconv.Quote(word)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (*command) Close() error { return nil }

func (c *command) Check(context.Context) error {
	_, err := exec.LookPath(c.program)
	if err != nil && filepath.Base(c.program) == c.program {
		return fmt.Errorf("%w; write ./%s for a program beside the pipeline file", err, c.program)
	}
	return err
}

func asText(v driver.Value) string {
	switch v := v.(type) {
	case string:
		return withoutNUL(v)
	case int64:
		return strconv.FormatInt(v, 10)
	case time.Time:
		return string(value.AppendTimestamp(nil, v.UnixMicro()))
	}
	return ""
}

func (c *command) arguments(e *event) (args []string) {
	optionsEnded := false
	for _, arg := range c.args {
		text := arg.text
		if arg.name != "" {
			text = asText(e.value(arg.name))
		}
		if strings.EqualFold(arg.name, "file") && strings.HasPrefix(text, "-") && !optionsEnded {
			text = "./" + text // the same relative path, which no program takes for an option
		}
		args, optionsEnded = append(args, text), optionsEnded || arg.text == "--"
	}
	return args
}

func (c *command) environment(e *event) (env []string) {
	for name, text := range c.Env {
		env = append(env, name+"="+text)
	}
	for _, name := range e.names() {
		if text := asText(e.value(name)); len(text) <= maxVariable && !strings.Contains(name, "=") {
			env = append(env, variable(name)+"="+text)
		}
	}
	return env
}

func (c *command) do(ctx context.Context, e *event) error {
	if err := c.Check(ctx); err != nil {
		return connectors.Permanent(err)
	}
	var output tail
	cmd := exec.CommandContext(ctx, c.program, c.arguments(e)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = c.dir, &output, &output, pipeGrace
	cmd.Env = append(cmd.Environ(), c.environment(e)...)
	if c.Stdin != "" {
		content, err := e.open()
		if err != nil {
			return err
		}
		defer content.Close()
		cmd.Stdin = content
	}
	isolate(cmd)
	runtime.LockOSThread() // the command is killed when the thread that started it ends
	err := cmd.Run()
	runtime.UnlockOSThread()
	said := strings.TrimSpace(c.Exec.Secrets().Text(string(output.text)))
	said = strings.ToValidUTF8(said[max(0, len(said)-shownOutput):], "")
	// A command that ended well has done its work, even if the time ran out at that instant.
	if state := cmd.ProcessState; state != nil && state.Success() {
		if said != "" {
			e.set.options.Logger.Debug("a hook's command wrote", "program", filepath.Base(c.program), "output", said)
		}
		return nil
	}
	if cmd.ProcessState == nil && errors.Is(err, os.ErrNotExist) {
		said = "check the interpreter that its first line names"
	}
	if err = fmt.Errorf("%s: %w", filepath.Base(c.program), err); said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	if cmd.ProcessState.ExitCode() == tempFail {
		return err
	}
	return connectors.Permanent(err)
}

// tail keeps the end of what is written to it.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	if t.text = append(t.text, p...); len(t.text) > 2*keptOutput {
		t.text = append(t.text[:0], t.text[len(t.text)-keptOutput:]...)
	}
	return len(p), nil
}
