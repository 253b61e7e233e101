package kafka

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/awsconfig"
)

const (
	kindTopic       = "topic"
	kindGroup       = "group"
	kindTransaction = "transactional-id"
)

// The operations that weir asks for. Each of Read, Write, Delete and Alter implies Describe.
const (
	Read            = "Read"
	Write           = "Write"
	Create          = "Create"
	Delete          = "Delete"
	Alter           = "Alter"
	Describe        = "Describe"
	DescribeConfigs = "DescribeConfigs"
)

// ACL is one operation on one resource.
type ACL struct {
	Operation, Kind, Name string
	// Prefixed makes it cover every name that starts with Name.
	Prefixed bool
}

// OnTopic returns the ACL for an operation on a topic.
func OnTopic(operation, topic string) ACL {
	return ACL{Operation: operation, Kind: kindTopic, Name: topic}
}

// OnGroup returns the ACL for an operation on a consumer group.
func OnGroup(operation, group string) ACL {
	return ACL{Operation: operation, Kind: kindGroup, Name: group}
}

// TopicACLs returns an ACL for each operation on a topic.
func TopicACLs(topic string, operations ...string) []ACL {
	acls := make([]ACL, len(operations))
	for i, operation := range operations {
		acls[i] = OnTopic(operation, topic)
	}
	return acls
}

// TransactionACL covers every transactional id of the pipeline.
func (c *Config) TransactionACL() ACL {
	return ACL{Operation: Write, Kind: kindTransaction, Name: c.Group + "-", Prefixed: true}
}

func (a ACL) resource() string {
	if a.Prefixed {
		return a.Kind + " " + a.Name + "*"
	}
	return a.Kind + " " + a.Name
}

// principal is the name that a broker with default settings gives this client.
func (c *Config) principal() string {
	switch {
	case c.SASL != nil && c.SASL.User != "":
		return "User:" + c.SASL.User
	case c.SASL != nil && c.SASL.ClientID != "":
		return "User:" + c.SASL.ClientID
	case c.SASL != nil:
		return "User:PRINCIPAL"
	case c.TLS.Subject() != "":
		return "User:" + c.TLS.Subject()
	}
	return "User:ANONYMOUS"
}

// Requirements writes topics and ACLs as commands of Kafka's own tools. Under aws-msk-iam the ACLs become an IAM policy.
func (c *Config) Requirements(topics []TopicSpec, acls []ACL) []connectors.Requirement {
	var all []connectors.Requirement
	for _, topic := range topics {
		all = append(all, connectors.Requirement{Kind: "topic", Text: c.topicCommand(topic)})
	}
	if c.SASL != nil && c.SASL.Mechanism == mechanismMSK {
		return append(all, connectors.Requirement{Kind: "iam", Text: mskPolicy(acls)})
	}
	for len(acls) > 0 {
		first := acls[0]
		words := []string{"--add", "--allow-principal", c.principal()}
		for ; len(acls) > 0 && acls[0].resource() == first.resource(); acls = acls[1:] {
			words = append(words, "--operation", acls[0].Operation)
		}
		words = append(words, "--"+first.Kind, first.Name)
		if first.Prefixed {
			words = append(words, "--resource-pattern-type", "prefixed")
		}
		all = append(all, connectors.Requirement{Kind: "acl", Text: c.command("kafka-acls.sh", words...)})
	}
	return all
}

func (c *Config) topicCommand(topic TopicSpec) string {
	words := []string{"--create", "--if-not-exists", "--topic", topic.Name}
	if topic.Partitions > 0 {
		words = append(words, "--partitions", strconv.Itoa(topic.Partitions))
	}
	if topic.Replication > 0 {
		words = append(words, "--replication-factor", strconv.Itoa(topic.Replication))
	}
	settings := topic.settings(true)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		words = append(words, "--config", key+"="+settings[key])
	}
	return c.command("kafka-topics.sh", words...)
}

var plainWord = regexp.MustCompile(`^[\w.,:=/@+-]+$`)

func (c *Config) command(tool string, args ...string) string {
	words := append([]string{tool, "--bootstrap-server", c.Address()}, args...)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// mskActions gives the IAM actions for an ACL's kind and operation, beside the kind's Describe.
var mskActions = map[string]string{
	kindTopic + Read:            "ReadData",
	kindTopic + Write:           "WriteData",
	kindTopic + Create:          "CreateTopic",
	kindTopic + Delete:          "DeleteTopic",
	kindTopic + Alter:           "AlterTopic",
	kindTopic + Describe:        "DescribeTopic",
	kindTopic + DescribeConfigs: "DescribeTopicDynamicConfiguration",
	kindGroup + Read:            "AlterGroup",
	kindGroup + Delete:          "DeleteGroup",
	kindGroup + Describe:        "DescribeGroup",
	kindTransaction + Write:     "AlterTransactionalId",
	kindTransaction + Describe:  "DescribeTransactionalId",
}

func mskPolicy(acls []ACL) string {
	const arn = "arn:aws:kafka:REGION:ACCOUNT:%s/CLUSTER/*"
	grants := []awsconfig.Grant{{Action: []string{"kafka-cluster:Connect", "kafka-cluster:WriteDataIdempotently"}, Resource: fmt.Sprintf(arn, "cluster")}}
	for _, acl := range acls {
		resource := fmt.Sprintf(arn, acl.Kind) + "/" + strings.TrimPrefix(acl.resource(), acl.Kind+" ")
		if grants[len(grants)-1].Resource != resource {
			grants = append(grants, awsconfig.Grant{Action: []string{"kafka-cluster:" + mskActions[acl.Kind+Describe]}, Resource: resource})
		}
		if last := &grants[len(grants)-1]; acl.Operation != Describe {
			last.Action = append(last.Action, "kafka-cluster:"+mskActions[acl.Kind+acl.Operation])
		}
	}
	return awsconfig.Policy(grants...)
}
