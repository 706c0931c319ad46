package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"graphquota/internal/admission"
)

// decode reads one line into r, ignoring members that it does not know. If the line holds settings
// instead of a record, it says so.
func decode(text []byte, r *Record) (settings bool, err error) {
	var l line
	err = json.Unmarshal(text, &l)
	switch {
	case l.Version > Version: // This comes first, because a newer version may give members other types.
		return false, newerVersionError(l.Version)
	case err != nil:
		return false, explainJSON(err)
	case l.Version != Version:
		return false, errors.New(`"v" is missing`)
	case l.Step == settingsStep:
		return true, nil
	}
	if *r, err = l.record(); err != nil {
		return false, err
	}
	return false, r.complete()
}

// explainJSON words the JSON decoder's error without the names of Go types.
func explainJSON(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return fmt.Errorf("invalid JSON: %w", err)
	}
	if mismatch.Field == "" {
		return errors.New("the line must be a JSON object")
	}
	switch mismatch.Type.Kind() {
	case reflect.String:
		return mustBe(mismatch.Field, "a string")
	case reflect.Bool:
		return mustBe(mismatch.Field, "true or false")
	case reflect.Slice:
		return mustBe(mismatch.Field, "a list")
	case reflect.Map, reflect.Struct:
		return mustBe(mismatch.Field, "an object")
	default:
		return mustBe(mismatch.Field, "a whole number, 0 or more")
	}
}

func mustBe(member, want string) error { return fmt.Errorf("%q must be %s", member, want) }

// indexOf returns the place of a member's value among the names that it may have.
func indexOf(member, name string, names []string) (int, error) {
	if i := slices.Index(names, name); i >= 0 {
		return i, nil
	}
	return 0, mustBe(member, fmt.Sprint("one of ", names))
}

// newerVersionError is the version of a line that this build cannot read.
type newerVersionError count

func (e newerVersionError) Error() string {
	return fmt.Sprintf("the recording has format version %d, and this build reads up to version %d; use a newer coprocessor", uint64(e), Version)
}

// complete checks that the record has what the engine reads at its step.
func (r *Record) complete() error {
	operations, fetches := len(r.Operations) == 1, true
	switch r.Step {
	case admission.StepAdmit:
		operations = len(r.Operations) > 0
	case admission.StepAdmitFetch:
		fetches = len(r.Fetches) == 1
	case admission.StepEndFetch:
		operations, fetches = true, len(r.Fetches) == 1
	case admission.StepSettle, admission.StepEndRequest, admission.StepEndSubscription:
		operations = true
	}
	switch {
	case r.Time.Year() < 1970 || r.Time.Year() > 2200:
		return errors.New(`"t" is missing or out of range`)
	case !operations:
		return fmt.Errorf(`a %s cannot have %d "ops"`, stepNames[r.Step], len(r.Operations))
	case !fetches:
		return fmt.Errorf(`a %s cannot have %d "fetches"`, stepNames[r.Step], len(r.Fetches))
	}
	return nil
}
