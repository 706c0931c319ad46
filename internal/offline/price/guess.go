package price

import (
	"cmp"
	"slices"

	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
)

const (
	// maxFields bounds the fields that are searched for guesses, since fragments can expand to any number.
	maxFields = 20_000
	// maxGuesses is how many guesses are reported for one operation.
	maxGuesses = 5
)

// Guess is a list whose size nothing gives, so that it is priced at cost.list_size.
type Guess struct {
	// Field is Type.field, as cost.lists takes it, or the field's name alone if its type is not known.
	Field string `json:"field"`
	Size  int64  `json:"size"`
	// Cost is the part of the operation's cost that this list and the fields inside it make up.
	Cost int64 `json:"cost"`
}

// guessesOf lists the guesses that weigh most in an operation's cost.
func guessesOf(o *operation.Operation, variables jsonscan.Value) []Guess {
	type ancestor struct {
		// guessed is the field, if its size is a guess.
		guessed string
		// items is the field's size times that of each field around it.
		items int64
	}
	lines, _ := o.Breakdown(variables, maxFields)
	ancestors, guesses := []ancestor{{items: 1}}, []Guess{}
	for _, line := range lines {
		ancestors = ancestors[:line.Depth+1]
		uses, field := ancestors[line.Depth].items, cmp.Or(line.Coordinate, line.Field)
		self := ancestor{items: operation.Product(uses, line.Size)}
		// A list inside a list of the same field is part of the outer one's cost.
		if line.Guessed && !slices.ContainsFunc(ancestors, func(a ancestor) bool { return a.guessed == field }) {
			at := slices.IndexFunc(guesses, func(g Guess) bool { return g.Field == field })
			if at < 0 {
				at, guesses = len(guesses), append(guesses, Guess{Field: field, Size: line.Size})
			}
			guesses[at].Cost = operation.Sum(guesses[at].Cost, operation.Product(uses, line.Cost))
			self.guessed = field
		}
		ancestors = append(ancestors, self)
	}
	guesses = slices.DeleteFunc(guesses, func(g Guess) bool { return g.Cost == 0 })
	slices.SortStableFunc(guesses, func(a, b Guess) int { return cmp.Compare(b.Cost, a.Cost) })
	return guesses[:min(len(guesses), maxGuesses)]
}
