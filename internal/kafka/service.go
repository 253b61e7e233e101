package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/connectors"
)

// Service is a system that speaks Kafka's protocol, and may lack transactions, compaction and topic creation.
type Service struct {
	Name string
	// Topic is the one that the credentials are for, if they name one.
	Topic string
	// Idempotent is the default of a sink's `idempotent`.
	Idempotent bool

	options []kgo.Opt
	// refused says what to check after a failed login, and grant how to allow Read or Write on a topic.
	refused string
	grant   func(ACL) string
}

// config returns the block of a pipeline that talks to the service, without its address and credentials.
func (s *Service) config(pipeline string) *Config {
	c := newConfig()
	c.ClientID, c.service = "weir-"+pipeline, s
	return c
}

// Service returns nil for a Kafka cluster.
func (c *Config) Service() *Service { return c.service }

// Requirements says how to grant the permissions.
func (s *Service) Requirements(acls []ACL) (all []connectors.Requirement) {
	for _, acl := range acls {
		if acl.Kind == kindTopic {
			all = append(all, connectors.Requirement{Kind: "grant", Text: "# " + s.Name + ": " + s.grant(acl)})
		}
	}
	return all
}

// explainService words a refusal in the service's own terms, or returns "".
func (c *Config) explainService(err error, needs []ACL) string {
	s := c.service
	switch {
	case s == nil:
		return ""
	case errors.Is(err, kerr.SaslAuthenticationFailed) || strings.Contains(err.Error(), "OAUTHBEARER authentication failed"):
		return fmt.Sprintf("%s at %s refused the login: %s", s.Name, c.Address(), s.refused)
	case deniedKind(err) == kindTopic && len(needs) > 0 && needs[0].Kind == kindTopic:
		return fmt.Sprintf("%s at %s denies %s on %s: %s", s.Name, c.Address(), needs[0].Operation, needs[0].resource(), s.grant(needs[0]))
	}
	return ""
}

// reword makes a sentence about Kafka and the `kafka` block one about the service and its keys.
func (c *Config) reword(text string) string {
	if c.service == nil {
		return text
	}
	return strings.NewReplacer("Kafka at", c.service.Name+" at", "kafka.brokers", "its address in the pipeline file",
		"sasl.mechanism", "how the service is set up", "remove sasl", "remove the credentials", "the sasl credentials", "the credentials",
		"want sasl", "want a user and a password", "or sasl", "or a user and a password").Replace(text)
}

// rightFor names the right that an ACL stands for. Describe comes with either.
func rightFor(acl ACL, read, write string) string {
	switch acl.Operation {
	case Read:
		return read
	case Write:
		return write
	}
	return read + " to read or " + write + " to write"
}

// requireTransactions refuses a cluster that cannot hold one of weir's own topics, before any is created there.
func (c *Client) requireTransactions(ctx context.Context, topic string) error {
	var offered []kmsg.ApiVersionsResponseApiKey
	err := c.Do(ctx, ACL{}, func(ctx context.Context) error {
		req := kmsg.NewPtrApiVersionsRequest()
		req.ClientSoftwareName, req.ClientSoftwareVersion = "weir", "1"
		resp, err := req.RequestWith(ctx, c)
		if err != nil {
			return err
		}
		offered = resp.ApiKeys
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	if err != nil {
		return err
	}
	for _, key := range []kmsg.Key{kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.EndTxn} {
		if slices.ContainsFunc(offered, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == key.Int16() }) {
			continue
		}
		if topic == c.config.CursorTopic() {
			return connectors.Permanent(fmt.Errorf("the cluster at %s offers no transactions, which a kafka sink needs: %s", c.config.Address(), useService))
		}
		return c.config.noTransactions()
	}
	return nil
}

const useService = "a sink of type eventhubs or mapr needs none, and writes at least once"

func (c *Config) noTransactions() error {
	return connectors.Permanent(fmt.Errorf("the cluster at %s offers no transactions, so it cannot hold the pipeline's commits: "+
		"set state.checkpoints to a directory or URL, or name another cluster in `kafka`; %s", c.Address(), useService))
}
