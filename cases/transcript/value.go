package transcript

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// value is a JSON value, with its text as it was written.
type value = gjson.Result

// object holds the members that are not null. Names are folded, as one format's SDKs differ in spelling them.
type object map[string]value

func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// objectOf is nil for any other kind of value.
func objectOf(v value) object {
	if !v.IsObject() {
		return nil
	}
	members := object{}
	for name, member := range v.ForEach {
		if member.Type != gjson.Null {
			members[fold(name.Str)] = member
		}
	}
	return members
}

// get returns the first of these members that the object has.
func (o object) get(names ...string) value {
	for _, name := range names {
		if member, has := o[fold(name)]; has {
			return member
		}
	}
	return value{}
}

func (o object) has(names ...string) bool { return o.get(names...).Exists() }

func (o object) object(names ...string) object { return objectOf(o.get(names...)) }

// text returns the first of these members that is a string with something in it.
func (o object) text(names ...string) string {
	for _, name := range names {
		if text := o.get(name).Str; text != "" {
			return text
		}
	}
	return ""
}

func (o object) isType(types ...string) bool { return slices.Contains(types, o.text("type")) }

// parsed is the object or list that a string holds, as logs and databases keep them, or else the value itself.
func parsed(v value) value {
	text := strings.TrimSpace(v.Str)
	if text == "" || !strings.Contains(`{["`, text[:1]) || !json.Valid([]byte(text)) {
		return v
	}
	if inner := parsed(gjson.Parse(text)); inner.Type == gjson.JSON {
		return inner
	}
	return v
}

func kindOf(v value) string {
	switch {
	case v.IsArray():
		return "list"
	case v.IsObject():
		return "object"
	case v.IsBool():
		return "boolean"
	}
	return strings.ToLower(v.Type.String())
}

// replyText is the text of a tool's reply: a string, the text of its blocks, or else the JSON value that was logged.
func replyText(v value) string {
	if v.Type != gjson.JSON {
		return v.String()
	}
	var texts []string
	for _, item := range v.Array() {
		switch block := objectOf(item); {
		case block.isType("text", "input_text", "output_text") && block.has("text"):
			texts = append(texts, block.text("text"))
		case !block.isType("image", "image_url", "input_image", "input_file", "image-data", "file-data", "media"):
			return v.Raw
		}
	}
	if texts == nil {
		return v.Raw
	}
	return strings.Join(texts, "\n")
}
