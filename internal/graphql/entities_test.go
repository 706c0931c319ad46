package graphql

import "testing"

type freeMeter struct{}

func (freeMeter) Spend(int) error { return nil }

func TestEntitiesAreCountedUnderAnyVariable(t *testing.T) {
	for fetch, want := range map[string]int64{
		`{"query":"query($representations:[_Any!]!){_entities(representations:$representations){a}}","variables":{"representations":[1,2]}}`: 2,
		`{"query":"query($representations:[ID]){a(representations:$representations)}","variables":{"representations":[1,2]}}`:                0,
		`{"query":"{a:_entities(representations:$r0){a} b:_entities(representations:$r1){a}}","variables":{"r0":[1],"r1":[1,2],"c":[1]}}`:    3,
		`{"query":"{a:_entities(representations:$r){a} b:_entities(\n  representations: $r\n){b}}","variables":{"r":[1,2]}}`:                 4,
		`{"variables":{"representations":[1],"_v1_representations":[1,2],"ids":[1]}}`:                                                        3,
		`[{"variables":{"representations":[1]}},{"variables":{"representations":[1]}}]`:                                                      2,
	} {
		if got := CountEntities(freeMeter{}, []byte(fetch)); got != want {
			t.Errorf("%s has %d entities, want %d", fetch, got, want)
		}
	}
}
