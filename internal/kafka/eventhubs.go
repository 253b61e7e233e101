package kafka

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/tlsconfig"
)

// EventHubs is the keys that lead to the Kafka endpoint of an Event Hubs namespace.
type EventHubs struct {
	ConnectionString formats.Secret `yaml:"connection_string"`
	// Namespace and Azure are for Entra ID.
	Namespace string `yaml:"namespace"`
	Azure     *entra `yaml:"azure"`
	// Brokers replaces the namespace's own address.
	Brokers []string       `yaml:"brokers"`
	TLS     *tlsconfig.TLS `yaml:"tls"`
}

// Config checks the keys. It connects to nothing.
func (e EventHubs) Config(options formats.Options, pipeline string) (*Config, error) {
	// Azure drops a connection that has been idle for 240 s.
	service := &Service{Name: "Event Hubs", Idempotent: true, options: []kgo.Opt{kgo.MetadataMaxAge(3 * time.Minute)}}
	c := service.config(pipeline)
	c.TLS.Require()
	var err error
	switch {
	case (e.ConnectionString == "") == (e.Namespace == ""):
		err = options.Errorf("", "Event Hubs needs either connection_string, or namespace to log in with Entra ID")
	case e.Namespace != "":
		err = e.useEntra(c, options)
	case e.Azure != nil:
		err = options.Errorf("azure", "azure is for Entra ID, and goes with namespace in the place of connection_string")
	default:
		err = e.useConnectionString(c, options)
	}
	if err != nil {
		return nil, err
	}
	if e.TLS != nil {
		c.TLS = *e.TLS
	}
	if len(e.Brokers) > 0 {
		c.Brokers = e.Brokers
	}
	return c, c.splitBrokers(options)
}

// useConnectionString quotes no part of the string in its errors.
func (e EventHubs) useConnectionString(c *Config, options formats.Options) error {
	text, parts := strings.TrimSpace(string(e.ConnectionString)), map[string]string{}
	for part := range strings.SplitSeq(text, ";") {
		key, value, _ := strings.Cut(part, "=")
		parts[strings.ToLower(strings.TrimSpace(key))] = strings.TrimSpace(value)
	}
	endpoint, err := url.Parse(parts["endpoint"])
	switch {
	case parts["sharedaccesssignature"] != "":
		return options.Errorf("connection_string", "the Kafka endpoint of Event Hubs takes no SharedAccessSignature: use a policy's own connection string, or Entra ID")
	case err != nil || endpoint.Hostname() == "" || parts["sharedaccesskeyname"] == "" || parts["sharedaccesskey"] == "":
		return options.Errorf("connection_string", "connection_string must have the parts Endpoint (sb://NAMESPACE.servicebus.windows.net/), "+
			"SharedAccessKeyName and SharedAccessKey: copy it whole from a shared access policy")
	}
	port := "9093"
	if strings.EqualFold(parts["usedevelopmentemulator"], "true") {
		port, c.TLS = "9092", tlsconfig.TLS{}
	}
	c.Brokers, c.service.Topic = []string{net.JoinHostPort(endpoint.Hostname(), port)}, parts["entitypath"]
	c.service.refused = "check that connection_string has the policy's current key, and that the namespace is Standard or above and allows local authentication"
	c.service.grant = func(acl ACL) string {
		return fmt.Sprintf("the policy of connection_string needs %s on %s", rightFor(acl, "Listen", "Send"), acl.resource())
	}
	c.SASL = &SASL{Mechanism: mechanismPlain, User: "$ConnectionString", Password: formats.Secret(text)}
	return c.SASL.check(options, &c.TLS)
}

var hostPattern = regexp.MustCompile(`^[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)*$`)

func (e EventHubs) useEntra(c *Config, options formats.Options) error {
	host := e.Namespace
	if !hostPattern.MatchString(host) {
		return options.Errorf("namespace", "namespace is a name such as fleet, or a host such as fleet.servicebus.windows.net")
	}
	if !strings.Contains(host, ".") {
		host += ".servicebus.windows.net"
	}
	c.Brokers = []string{host + ":9093"}
	c.service.refused = "check that the Entra ID identity is of the namespace's tenant, and has a role on it"
	c.service.grant = func(acl ACL) string {
		return fmt.Sprintf("the identity needs the role Azure Event Hubs Data %s on %s", rightFor(acl, "Receiver", "Sender"), acl.resource())
	}
	mechanism, err := cmp.Or(e.Azure, &entra{}).mechanism(options, "https://"+host+"/.default")
	c.SASL = &SASL{Mechanism: mechanismOAuth, mechanism: mechanism}
	return err
}
