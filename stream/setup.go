package stream

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/kafka"
	"github.com/weirstream/weir/stream/internal/plan"
)

// Requirements lists the topics, ACLs, tables and policies that the pipeline needs, each once.
// It connects only for a schema that the file does not give.
func (p *Pipeline) Requirements(ctx context.Context) (_ []connectors.Requirement, err error) {
	defer p.finish(&err)
	requirements := []connectors.Requirement{}
	err = p.eachProvisioner(ctx, func(provisioner connectors.Provisioner) error {
		for _, r := range provisioner.Requirements() {
			if r.Text = p.secrets.Text(r.Text); !slices.Contains(requirements, r) {
				requirements = append(requirements, r)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	reading, err := p.rejectsRequirements()
	return append(requirements, reading...), err
}

// rejectsRequirements lets `weir rejects` read the topic of rejects, which a run only writes.
func (p *Pipeline) rejectsRequirements() (_ []connectors.Requirement, err error) {
	cluster, topic := p.config.Kafka, ""
	if p.config.KafkaLog() {
		topic = cluster.RejectsTopic()
	}
	for _, sink := range p.config.Sinks {
		if sink.From != plan.RejectsName {
			continue
		}
		if topic = sink.Setting("topic"); topic == "" {
			continue
		}
		if own := sink.Options.Get("kafka"); own != nil {
			cluster, err = kafka.ParseConfig(own, p.Name())
		}
		break
	}
	if topic == "" || cluster == nil {
		return nil, err
	}
	return cluster.Requirements(nil, []kafka.ACL{kafka.OnTopic(kafka.Read, topic)}), nil
}

// Setup creates the topics and tables that are missing. ACLs and policies are for an administrator to grant.
func (p *Pipeline) Setup(ctx context.Context) (err error) {
	defer p.finish(&err)
	return p.eachProvisioner(ctx, func(provisioner connectors.Provisioner) error { return provisioner.Provision(ctx) })
}

func (p *Pipeline) eachProvisioner(ctx context.Context, visit func(connectors.Provisioner) error) error {
	if err := p.readSettings(); err != nil {
		return err
	}
	a, err := p.assemble(ctx, true)
	if err != nil {
		return err
	}
	defer a.Close()
	for _, party := range p.parties(a) {
		if provisioner, ok := party.to.(connectors.Provisioner); ok {
			if err := visit(provisioner); err != nil {
				return fmt.Errorf("%s: %w", party.what, err)
			}
		}
	}
	return nil
}
