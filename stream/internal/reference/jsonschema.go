package reference

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// schema is the part of JSON Schema, draft 7, that is used. That draft is the one that every editor knows.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Default     any                `json:"default,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Const       *int               `json:"const,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	// Others is false, or a schema.
	Others      any                `json:"additionalProperties,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	AllOf       []*schema          `json:"allOf,omitempty"`
	Not         *schema            `json:"not,omitempty"`
	If          *schema            `json:"if,omitempty"`
	Then        *schema            `json:"then,omitempty"`
	Definitions map[string]*schema `json:"definitions,omitempty"`
}

// A variable may stand in any single value, and a module's parameter for a list or a mapping too.
const (
	variable  = `\$\{`
	parameter = `^\$\{param:\w+\}$`
)

// scalars follow weir in reading a value by what the key takes, and not by how YAML types it. Null is a key left out, but see needsValue.
var scalars = map[string]*schema{
	text:       {Type: []string{"string", "number", "boolean", "null"}},
	secret:     {Type: []string{"string", "number", "boolean", "null"}},
	boolean:    {Type: []string{"boolean", "string", "null"}, Pattern: anyCase("true", "false", "yes", "no", "on", "off") + "|" + variable},
	integer:    {Type: []string{"integer", "string", "null"}, Pattern: `^[+-]?[0-9_]+$|` + variable},
	number:     {Type: []string{"number", "string", "null"}, Pattern: `^[+-]?[0-9_.]+([eE][+-]?[0-9]+)?$|` + variable},
	duration:   {AnyOf: []*schema{{Type: []string{"string", "null"}, Pattern: `^\+?(0|([0-9.]+(ns|us|µs|ms|s|m|h|d))+)$|` + variable}, zero}},
	size:       {Type: []string{"string", "number", "null"}, Pattern: `^[0-9_]+(\.[0-9_]+)? ?(([KkMmGgTt][Ii]?)?[Bb])?$|` + variable},
	share:      {Type: []string{"string", "null"}, Pattern: `^[0-9.]+ *%$|` + variable},
	anything:   {},
	"variable": {Type: []string{"string", "null"}, Pattern: variable},
}

var zero = &schema{Const: new(0)}

// anyCase returns a pattern for some words, whatever their letter case and with _ for -.
func anyCase(words ...string) string {
	var pattern strings.Builder
	for _, c := range strings.Join(words, "|") {
		switch {
		case unicode.IsLetter(c):
			pattern.WriteString("[" + string(unicode.ToUpper(c)) + string(c) + "]")
		case c == '-':
			pattern.WriteString("[-_]")
		default:
			pattern.WriteRune(c)
		}
	}
	return "^(" + pattern.String() + ")$"
}

// definitions gathers what a schema refers to.
type definitions map[string]*schema

// jsonSchema returns the schema of a file whose top level is the block.
func jsonSchema(top *block) (string, error) {
	d := definitions{}
	root := d.block(top, nil)
	root.Dialect, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", "weir: "+strings.ToLower(top.note.Title), d
	root.Type, root.Pattern = []string{"object", "null"}, ""
	if top.name == "pipeline" {
		// A module has neither.
		root.If, root.Then = &schema{Required: []string{"sinks"}}, &schema{Required: []string{"name"}}
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	err := encoder.Encode(root)
	return out.String(), err
}

func (d definitions) ref(name string, define func() *schema) *schema {
	if d[name] == nil {
		d[name] = define()
	}
	return &schema{Ref: "#/definitions/" + name}
}

func (d definitions) scalar(kind string) *schema {
	return d.ref(kind, func() *schema { return scalars[kind] })
}

// block describes a mapping. A variant is given its family, whose keys it allows and leaves the family to check.
func (d definitions) block(b, family *block) *schema {
	s := &schema{Type: []string{"object", "string", "null"}, Pattern: parameter, Properties: map[string]*schema{}}
	if b.variants == nil && (b.note == nil || !b.note.Open) {
		s.Others = false
	}
	if family != nil {
		s.Type, s.Pattern = nil, ""
		for _, k := range family.keys {
			s.Properties[k.name] = &schema{}
		}
	}
	for _, k := range b.keys {
		if s.Properties[k.name] = d.key(k); k.required {
			s.Required = append(s.Required, k.name)
		}
		if needsValue(b, k) {
			s.Properties[k.name].Not = &schema{Type: []string{"null"}}
		}
	}
	for _, variant := range b.variants {
		s.AllOf = append(s.AllOf, &schema{
			If:   &schema{Type: []string{"object"}, Required: []string{"type"}, Properties: map[string]*schema{"type": {Enum: []string{variant.typeName()}}}},
			Then: d.ref(variant.name, func() *schema { return d.block(variant, b) }),
		})
	}
	return s
}

// needsValue reports whether weir refuses a key that has no value: one that is required, or a block whose presence turns something on.
func needsValue(b *block, k *key) bool {
	switch k.name {
	case "complete", "dedupe", "footer_record", "header_record", "id", "kerberos", "process", "statements", "tls", "watermark":
		return k.required || k.block != nil
	case "sasl":
		return b.name == "kafka"
	case "azure":
		return strings.HasSuffix(b.name, ".eventhubs")
	}
	return k.required
}

var link = regexp.MustCompile(`\[([^\]]+)\]\([^)]+\)`)

func (d definitions) key(k *key) *schema {
	s := d.value(k)
	for _, container := range slices.Backward(k.in) {
		if container == list {
			s = &schema{AnyOf: []*schema{{Type: []string{"array"}, Items: s}, s}}
		} else {
			s = &schema{Type: []string{"object", "string", "null"}, Pattern: parameter, Others: s}
		}
	}
	if s.Ref != "" {
		s = &schema{AllOf: []*schema{s}} // in this draft, whatever stands beside a $ref is ignored
	}
	if s.Description = k.doc; k.unset != "" {
		s.Description += " Default: " + k.unset + "."
	}
	s.Description = link.ReplaceAllString(s.Description, "$1")
	switch n, err := strconv.Atoi(k.literal); {
	case k.literal == "":
	case k.literal == "true" || k.literal == "false":
		s.Default = k.literal == "true"
	case err == nil:
		s.Default = n
	default:
		s.Default = k.literal
	}
	return s
}

func (d definitions) value(k *key) *schema {
	var forms []*schema
	if k.words != nil {
		forms = append(forms, &schema{Enum: k.words})
	}
	if k.also != nil {
		forms = append(forms, &schema{Type: []string{"string"}, Pattern: anyCase(slices.Concat(k.words, k.also)...)})
	}
	if k.words != nil && k.kinds == nil {
		forms = append(forms, d.scalar("variable"))
	}
	for _, kind := range k.kinds {
		forms = append(forms, d.scalar(kind))
	}
	if b := k.block; b != nil && b.name == "" {
		forms = append(forms, d.block(b, nil))
	} else if b != nil {
		forms = append(forms, d.ref(b.name, func() *schema { return d.block(b, nil) }))
	}
	if len(forms) == 1 {
		return forms[0]
	}
	return &schema{AnyOf: forms}
}
