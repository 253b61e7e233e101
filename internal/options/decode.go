package options

import (
	"encoding"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/weirstream/weir/formats"
)

// Decode fills the value that into points to, as formats.Options describes.
// A field may also be a *Node, which is left undecoded.
func (n *Node) Decode(into any) error {
	target := reflect.ValueOf(into).Elem()
	if target.Kind() == reflect.Struct && n.kind == Null {
		return n.Empty().fields(target)
	}
	return n.decode(target)
}

// Split decodes the keys that the struct has, and returns a mapping of the others.
func (n *Node) Split(into any) (rest *Node, err error) {
	if n.kind != Mapping && n.kind != Null {
		return nil, n.mismatch("a mapping of keys and values")
	}
	target := reflect.ValueOf(into).Elem()
	known, rest := n.Empty(), n.Empty()
	rest.taken = append(namesOf(FieldsOf(target)), n.taken...)
	for _, child := range n.children {
		if slices.Contains(rest.taken, child.key) {
			known.children = append(known.children, child)
		} else {
			rest.children = append(rest.children, child)
		}
	}
	return rest, known.fields(target)
}

func (n *Node) decode(target reflect.Value) error {
	if n.err != nil || n.kind == Null {
		return n.err
	}
	switch into := target.Addr().Interface().(type) {
	case *formats.Options:
		*into = n
		return nil
	case **Node:
		*into = n
		return nil
	case formats.Unmarshaler:
		return n.Wrap(into.UnmarshalOptions(n))
	case encoding.TextUnmarshaler:
		if n.kind != Scalar {
			return n.mismatch("a single value")
		}
		return n.Wrap(into.UnmarshalText([]byte(n.text)))
	}
	switch target.Kind() {
	case reflect.Pointer:
		if target.IsNil() {
			target.Set(reflect.New(target.Type().Elem()))
		}
		return n.decode(target.Elem())
	case reflect.Struct:
		return n.fields(target)
	case reflect.Slice:
		return n.items(target)
	case reflect.Map:
		return n.entries(target)
	}
	return n.scalar(target)
}

// Wrap positions an error at the node, unless it is nil or has a position already.
func (n *Node) Wrap(err error) error {
	if positioned := new(*Error); err == nil || errors.As(err, positioned) {
		return err
	}
	return n.Errorf("", "%w", err)
}

// Field is a struct's field with a `yaml` tag.
type Field struct {
	Name     string
	Required bool
	Value    reflect.Value
}

// Watch is nil but while the reference is generated. It then sees each struct that is about to be filled, while that
// still holds its defaults, with the path of the mapping and whether the mapping is the rest that Split left.
var Watch func(path string, rest bool, fields []Field)

// FieldsOf lists a struct's fields, and those of the structs that it embeds or inlines.
func FieldsOf(target reflect.Value) []Field {
	var fields []Field
	for i := range target.NumField() {
		f := target.Type().Field(i)
		name, flags, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		switch {
		case name == "" && f.Type.Kind() == reflect.Struct && (f.Anonymous || flags == "inline"):
			fields = append(fields, FieldsOf(target.Field(i))...)
		case name != "" && name != "-" && f.IsExported():
			fields = append(fields, Field{name, f.Tag.Get("required") == "true", target.Field(i)})
		}
	}
	return fields
}

func namesOf(fields []Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

func (n *Node) fields(target reflect.Value) error {
	fields := FieldsOf(target)
	if Watch != nil {
		Watch(n.path, n.taken != nil, fields)
	}
	names := namesOf(fields)
	if n.kind != Mapping {
		return n.mismatch("a mapping with keys from " + strings.Join(names, ", "))
	}
	// An unknown key comes first, since it often explains a wrong or missing value.
	for _, child := range n.children {
		if !slices.Contains(names, child.key) {
			return n.UnknownKey(child, append(names, n.taken...))
		}
	}
	for _, f := range fields {
		child := n.Get(f.Name)
		switch {
		case f.Required && child == nil:
			return n.Errorf("", "the key %q is missing", f.Name)
		case f.Required && (child.kind == Null || child.kind == Scalar && child.text == ""):
			return child.Errorf("", "a value is needed")
		case child != nil && child.kind == Null:
			if err := child.checkBare(f.Value.Type()); err != nil {
				return err
			}
		case child != nil:
			if err := child.decode(f.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkBare refuses a key without a value if its presence turns something on, which shows in that {} would not
// leave its field at zero. Any other such key counts as left out.
func (n *Node) checkBare(field reflect.Type) error {
	const refusal = "this has no value, and would do nothing; %s to turn it on, or remove the key"
	block := field
	if block.Kind() == reflect.Pointer {
		block = block.Elem()
	}
	if block == reflect.TypeFor[Node]() {
		if n.key == "watermark" { // it is decoded later, so its field does not tell
			return n.Errorf("", refusal, "give its keys")
		}
		return nil
	}
	if block.Kind() != reflect.Struct || reflect.PointerTo(block).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return nil
	}
	switch trial := reflect.New(field).Elem(); {
	case n.Empty().decode(trial) != nil:
		return n.Errorf("", refusal, "give its keys")
	case !trial.IsZero():
		return n.Errorf("", refusal, "write "+n.key+": {}")
	}
	return nil
}

// UnknownKey returns the error for a child whose key is none of those known.
func (n *Node) UnknownKey(child *Node, known []string) error {
	where := ""
	if n.path != "" {
		where = " in " + n.path
	}
	if name, _, joined := strings.Cut(child.key, ":"); joined && slices.Contains(known, name) {
		return child.KeyErrorf("the key %q%s needs a space after its colon", name, where)
	}
	if child.flow && child.kind == Null && !slices.Contains(known, child.key) {
		return child.KeyErrorf("inside {...} a comma ends a value, so this is read as a key%s; put the whole value in quotes", where)
	}
	return child.KeyErrorf("unknown key %q%s; %s", child.key, where, Suggest(child.key, known))
}

func (n *Node) items(target reflect.Value) error {
	items := n.children
	if n.kind != List {
		items = []*Node{n}
	}
	values := reflect.MakeSlice(target.Type(), len(items), len(items))
	for i, item := range items {
		if item.kind == Null {
			return item.Errorf("", "this item of the list is empty")
		}
		if err := item.decode(values.Index(i)); err != nil {
			return err
		}
	}
	target.Set(values)
	return nil
}

func (n *Node) entries(target reflect.Value) error {
	if n.kind != Mapping {
		return n.mismatch("a mapping of keys and values")
	}
	if target.IsNil() {
		target.Set(reflect.MakeMap(target.Type()))
	}
	for _, child := range n.children {
		key, value := reflect.New(target.Type().Key()).Elem(), reflect.New(target.Type().Elem()).Elem()
		name := &Node{source: n.source, kind: Scalar, at: child.keyAt, path: n.path, raw: child.key, text: child.key}
		if err := name.decode(key); err != nil {
			return err
		}
		if err := child.decode(value); err != nil {
			return err
		}
		target.SetMapIndex(key, value)
	}
	return nil
}

// mismatch says what was wanted, and what stands there.
func (n *Node) mismatch(want string) error {
	switch n.kind {
	case Scalar:
		return n.Errorf("", "expected %s, found %q", want, n.source.hide(n.text))
	case List:
		return n.Errorf("", "expected %s, found a list", want)
	}
	if len(n.children) > 0 && strings.ContainsAny(n.children[0].key, " <") {
		return n.Errorf("", "%s", colonInValue)
	}
	return n.Errorf("", "expected %s, found a mapping", want)
}
