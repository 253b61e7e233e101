package kafka

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/tlsconfig"
)

// MapR is the keys that lead to the Kafka gateway of MapR Streams.
type MapR struct {
	Brokers  []string       `yaml:"brokers" required:"true"`
	TLS      tlsconfig.TLS  `yaml:"tls"`
	User     string         `yaml:"user"`
	Password formats.Secret `yaml:"password"`
}

// Config checks the keys. It connects to nothing.
func (m MapR) Config(options formats.Options, pipeline string) (*Config, error) {
	service := &Service{
		Name: "MapR Streams",
		// HPE supports the gateway with clients of this version.
		options: []kgo.Opt{kgo.MaxVersions(kversion.V2_6_0())},
		refused: fmt.Sprintf("check the password of user %q", m.User),
		grant: func(acl ACL) string {
			return fmt.Sprintf("user %q needs %s on the stream that holds %s", m.User, rightFor(acl, "consumeperm", "produceperm"), acl.resource())
		},
	}
	c := service.config(pipeline)
	c.Brokers, c.TLS = m.Brokers, m.TLS
	if err := c.splitBrokers(options); err != nil {
		return nil, err
	}
	switch {
	case m.User == "" && m.Password == "":
		return c, nil
	case m.User == "" || m.Password == "":
		return nil, options.Errorf("user", "give both user and password, or neither")
	}
	c.SASL = &SASL{Mechanism: mechanismPlain, User: m.User, Password: m.Password}
	return c, c.SASL.check(options, &c.TLS)
}
