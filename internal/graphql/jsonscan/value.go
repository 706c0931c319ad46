package jsonscan

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
)

// Kind is the type of a JSON value.
type Kind uint8

// The kinds. Absent is that of an empty Value.
const (
	Absent Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

func kindOf(first byte) Kind {
	switch first {
	case 0:
		return Absent
	case 'n':
		return Null
	case 't', 'f':
		return Bool
	case '"':
		return String
	case '[':
		return Array
	case '{':
		return Object
	default:
		return Number
	}
}

// Value is the text of one well-formed JSON value, without white space around it. Asking a value
// for what it is not gives nothing, so look-ups can be chained.
type Value []byte

// Parse checks that data is one JSON value, and returns it.
func Parse(data []byte) (Value, error) {
	s := Scan(data)
	value := s.Value()
	if err := s.End(); err != nil {
		return nil, err
	}
	return value, nil
}

// Kind is the value's type.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return Absent
	}
	return kindOf(v[0])
}

// Present reports whether the value is neither absent nor null.
func (v Value) Present() bool { return v.Kind() > Null }

// True reports whether the value is the boolean true.
func (v Value) True() bool { return len(v) > 0 && v[0] == 't' }

// Int returns the value if it is written as an integer that fits.
func (v Value) Int() (int64, bool) {
	if v.Kind() != Number {
		return 0, false
	}
	n, err := strconv.ParseInt(string(v), 10, 64)
	return n, err == nil
}

// Members yields an object's decoded keys and their values, repeated ones too.
func (v Value) Members() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		if v.Kind() != Object {
			return
		}
		s := Scan(v)
		for more := s.open('{', '}'); more; more = s.next('}') {
			if key, value := s.key(), s.Value(); value == nil || !yield(key.Bytes(), value) {
				return
			}
		}
	}
}

// Elements yields an array's values.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() != Array {
			return
		}
		s := Scan(v)
		for more := s.open('[', ']'); more; more = s.next(']') {
			if value := s.Value(); value == nil || !yield(value) {
				return
			}
		}
	}
}

// Get returns an object's last member with that key. It reads the whole object.
func (v Value) Get(key string) Value {
	var found Value
	for name, value := range v.Members() {
		if string(name) == key {
			found = value
		}
	}
	return found
}

// Child takes one step of a path: to an object's member by its key, or to a list's element by its index in decimal.
func (v Value) Child(step string) Value {
	i := 0
	for element := range v.Elements() {
		if strconv.Itoa(i) == step {
			return element
		}
		i++
	}
	return v.Get(step)
}

// Text returns a string's decoded text.
func (v Value) Text() string { return string(v.Bytes()) }

// Bytes returns a string's decoded text, in the value's own memory unless it has escapes.
func (v Value) Bytes() []byte {
	if len(v) < 2 || v[0] != '"' {
		return nil
	}
	if inside := v[1 : len(v)-1]; bytes.IndexByte(inside, '\\') < 0 {
		return inside
	}
	return v.AppendText(make([]byte, 0, len(v)))
}

// Member is an object's decoded key and its value.
type Member struct {
	Key   []byte
	Value Value
}

// Index is an object that has been read once, for looking up several keys.
type Index []Member

// Index reads an object.
func (v Value) Index() (index Index) {
	for key, value := range v.Members() {
		index = append(index, Member{key, value})
	}
	return index
}

// Get returns the last member with that key.
func (x Index) Get(key string) Value {
	for _, member := range slices.Backward(x) {
		if string(member.Key) == key {
			return member.Value
		}
	}
	return nil
}

// Texts returns the decoded text of each element of an array.
func (v Value) Texts() (texts []string) {
	for element := range v.Elements() {
		texts = append(texts, element.Text())
	}
	return texts
}
