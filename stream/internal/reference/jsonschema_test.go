package reference

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weirstream/weir/internal/options"
)

// refusedBare reports whether the decoder refuses a field's key when it has no value.
func refusedBare(f options.Field) bool {
	alone := reflect.StructOf([]reflect.StructField{{Name: "Field", Type: f.Value.Type(), Tag: reflect.StructTag(`yaml:"` + f.Name + `"`)}})
	err := options.FromYAML(".", f.Name+":").Decode(reflect.New(alone).Interface())
	return err != nil && strings.Contains(err.Error(), "has no value")
}

func TestSchemaRefusesTheBareKeysThatWeirRefuses(t *testing.T) {
	s, refused := surveyed(t), map[string]bool{}
	var compare func(name string, b *block, fields []options.Field)
	compare = func(name string, b *block, fields []options.Field) {
		properties := definitions{}.block(b, nil).Properties
		for _, f := range fields {
			i := slices.IndexFunc(b.keys, func(k *key) bool { return k.name == f.Name })
			if i < 0 {
				continue
			}
			k, bare := b.keys[i], refusedBare(f)
			if want := bare || k.required; (properties[k.name].Not != nil) != want {
				t.Errorf("needsValue must be %t for %s in %s", want, k.name, name)
			}
			refused[k.name] = refused[k.name] || bare
			inner := f.Value.Type()
			if inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
			if k.block != nil && inner.Kind() == reflect.Struct {
				compare(name+"."+k.name, k.block, options.FieldsOf(reflect.New(inner).Elem()))
			}
		}
	}
	for _, b := range s.blocks {
		for _, probe := range b.note.Probes {
			at := probe.place()
			fields, _ := watch(at.path, probe.Rest, func() error { return at.load(s.dir) })
			compare(b.name, b, fields)
		}
	}
	for _, name := range []string{"complete", "dedupe", "kerberos", "sasl", "tls", "watermark"} {
		if !refused[name] {
			t.Errorf("no probe came to a bare %s that is refused", name)
		}
	}
}
