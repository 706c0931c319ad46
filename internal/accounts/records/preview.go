package records

import (
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/policy"
)

// Checked returns the record that Manager.Patch would now make of another, which may be nil, or why it
// would refuse the patch. It does not look for keys that other accounts have.
func (p *Patch) Checked(old *Record, in *policy.Policy, now time.Time) (*Record, error) {
	r, err := p.Applied(old)
	if err != nil {
		return nil, err
	}
	var problems input.InvalidError
	v := newValidator(in)
	v.normalize(&r, problems.Add)
	return v.replacing(&r, old, now), problems.OrNil()
}
