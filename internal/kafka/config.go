// Package kafka is what weir's log, source and sink share of Kafka: the `kafka` block of the
// pipeline file, secured clients whose errors name their cause, topics, ACLs and fetching.
package kafka

import (
	"cmp"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/tlsconfig"
)

// Config is a `kafka` block. Make it with ParseConfig.
type Config struct {
	Brokers []string      `yaml:"brokers" required:"true"`
	TLS     tlsconfig.TLS `yaml:"tls"`
	SASL    *SASL         `yaml:"sasl"`
	// Registry is left for the formats to decode. It is nil if absent.
	Registry formats.Options `yaml:"registry"`
	// Group is the consumer group, and the prefix of transactional ids.
	Group string `yaml:"group"`
	// InstanceID turns static membership on.
	InstanceID     string        `yaml:"instance_id"`
	SessionTimeout time.Duration `yaml:"session_timeout"`
	// TransactionTimeout bounds one commit, and how long a dead replica can hold up readers.
	TransactionTimeout time.Duration `yaml:"transaction_timeout"`
	ClientID           string        `yaml:"client_id"`
	Internal           Internal      `yaml:"internal"`

	service *Service
	// greeted tells that a broker has answered some client of this block, or of a copy of it.
	greeted *atomic.Bool
}

// Internal describes weir's own topics.
type Internal struct {
	Prefix string `yaml:"prefix"`
	Create bool   `yaml:"create"`
	// Replication and MinInsync are the cluster's defaults when 0.
	Replication int `yaml:"replication"`
	MinInsync   int `yaml:"min_insync"`
}

func newConfig() *Config { return &Config{greeted: new(atomic.Bool)} }

// ParseConfig decodes and checks a `kafka` block, and fills in its defaults. It connects to nothing.
func ParseConfig(options formats.Options, pipeline string) (*Config, error) {
	c := newConfig()
	c.SessionTimeout, c.TransactionTimeout, c.Internal.Create = 10*time.Second, 15*time.Second, true
	if err := options.Decode(c); err != nil {
		return nil, err
	}
	c.Group = cmp.Or(c.Group, pipeline)
	c.ClientID = cmp.Or(c.ClientID, "weir-"+pipeline)
	c.Internal.Prefix = cmp.Or(c.Internal.Prefix, pipeline)
	if err := c.splitBrokers(options); err != nil {
		return nil, err
	}
	if err := c.check(options); err != nil {
		return nil, err
	}
	if c.SASL != nil {
		if err := c.SASL.check(options, &c.TLS); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// splitBrokers accepts commas within an item, since one variable often holds the whole list.
func (c *Config) splitBrokers(options formats.Options) error {
	list := strings.FieldsFunc(strings.Join(c.Brokers, ","), func(r rune) bool { return r == ',' || r == ' ' })
	if len(list) == 0 {
		return options.Errorf("brokers", "brokers is empty: list at least one host:port")
	}
	for i, broker := range list {
		if strings.Contains(broker, "://") || strings.Contains(broker, "@") {
			return options.Errorf("brokers", "write each broker as host:port alone; the keys tls and sasl set the protocol and the user")
		}
		if !strings.Contains(broker, ":") {
			list[i] += ":9092"
		}
		_, port, err := net.SplitHostPort(list[i])
		if err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		if err != nil {
			return options.Errorf("brokers", "broker %q is not host:port", broker)
		}
	}
	c.Brokers = list
	return nil
}

func (c *Config) check(options formats.Options) error {
	switch in := c.Internal; {
	case !ValidName(c.CheckpointTopic()):
		return options.Errorf("internal.prefix", "%q cannot start the name of a topic: %s", in.Prefix, NameRule)
	case c.InstanceID != "" && !ValidName(c.InstanceID):
		return options.Errorf("instance_id", "%q cannot be an instance id: %s", c.InstanceID, NameRule)
	case c.SessionTimeout < 500*time.Millisecond || c.SessionTimeout > time.Hour:
		return options.Errorf("session_timeout", "session_timeout must be between 500ms and 1h")
	case c.TransactionTimeout < time.Second || c.TransactionTimeout > time.Hour:
		return options.Errorf("transaction_timeout", "transaction_timeout must be between 1s and 1h")
	case in.Replication < 0 || in.Replication > 100:
		return options.Errorf("internal.replication", "replication must be between 1 and 100")
	case in.MinInsync < 0 || in.Replication > 0 && in.MinInsync > in.Replication:
		return options.Errorf("internal.min_insync", "min_insync must be between 1 and replication")
	}
	return nil
}

// NameRule says what ValidName accepts.
const NameRule = "Kafka allows up to 249 letters, digits, dots, underscores and hyphens"

var namePattern = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// ValidName reports whether Kafka accepts the name for a topic or a static member.
func ValidName(name string) bool { return namePattern.MatchString(name) && name != "." && name != ".." }

// Address names the cluster in messages.
func (c *Config) Address() string { return strings.Join(c.Brokers, ",") }

// CheckpointTopic holds the latest checkpoint of each task.
func (c *Config) CheckpointTopic() string { return c.Internal.Prefix + "-checkpoints" }

// StateTopic holds each shard's state log.
func (c *Config) StateTopic() string { return c.Internal.Prefix + "-state" }

// ShuffleTopic holds what replicas send to each shard.
func (c *Config) ShuffleTopic() string { return c.Internal.Prefix + "-shuffle" }

// CursorTopic holds the cursors of sinks whose rows do not travel in the pipeline's commits.
func (c *Config) CursorTopic() string { return c.Internal.Prefix + "-cursors" }

// RejectsTopic receives the rejects that no sink takes.
func (c *Config) RejectsTopic() string { return c.Internal.Prefix + "-rejects" }

// IsBookkeeping reports whether the topic holds the pipeline's checkpoints, state, shuffle or cursors.
func (c *Config) IsBookkeeping(topic string) bool {
	return c.service == nil && (topic == c.CheckpointTopic() || topic == c.StateTopic() || topic == c.ShuffleTopic() || topic == c.CursorTopic())
}
