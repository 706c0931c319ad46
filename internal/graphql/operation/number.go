package operation

// number is a size or a cost in a program. It is a constant, or else the result of a formula, which is
// worked out for each request. A size may be unset. Equal numbers compare equal.
type number struct {
	constant int64
	// formula is a position in program.formulas, counted from 1. It is 0 for a constant.
	formula int32
	// kept marks a size that no refund lowers, because it may not be the length of a list in the response.
	kept bool
}

var noSize = number{constant: unset}

func constant(n int64) number { return number{constant: n} }

func (n number) varies() bool { return n.formula != 0 }

// formula reads one variable, or combines two numbers whose own formulas come before it.
type formula struct {
	kind        formulaKind
	left, right number

	slot int
	// The variable stands at this part of the path of slicing, or is the value of input.
	slicing *slicingArgument
	part    int
	input   *inputDefinition
}

type formulaKind uint8

const (
	sizeOfVariable formulaKind = iota
	costOfVariable
	largerOf
	firstSetOf
	sumOf
)

// combine joins two constants.
func (k formulaKind) combine(left, right number) number {
	switch {
	case k == largerOf:
		return number{constant: max(left.constant, right.constant), kept: left.kept || right.kept}
	case k == sumOf:
		return constant(Sum(left.constant, right.constant))
	case left == noSize:
		return right
	default:
		return left
	}
}

// formula adds a formula to the program once, so that a variable is read once however many fields use it.
func (c *compiler) formula(f formula) number {
	c.spend(stepsToLookUp)
	position, ok := c.formulaPositions[f]
	if !ok {
		c.keep()
		c.formulas = append(c.formulas, f)
		position = int32(len(c.formulas))
		c.formulaPositions[f] = position
	}
	return number{formula: position}
}

// combine does at once what needs no variable.
func (c *compiler) combine(kind formulaKind, left, right number) number {
	neutral := noSize
	if kind == sumOf {
		neutral = constant(0)
	}
	switch {
	case left == neutral:
		return right
	case right == neutral, kind == firstSetOf && !left.varies(), kind != sumOf && left == right:
		return left
	case !left.varies() && !right.varies():
		return kind.combine(left, right)
	}
	return c.formula(formula{kind: kind, left: left, right: right})
}

// resolved is the constant that a number stands for in this request.
func (e *evaluation) resolved(n number) number {
	if n.varies() {
		return e.results[n.formula-1]
	}
	return n
}

// of is a number's value in this request.
func (e *evaluation) of(n number) int64 { return e.resolved(n).constant }

func (e *evaluation) result(f *formula) number {
	switch f.kind {
	case sizeOfVariable:
		return f.slicing.size(&e.budget, e.values[f.slot], f.part)
	case costOfVariable:
		return constant(f.input.cost(&e.budget, e.values[f.slot]))
	default:
		return f.kind.combine(e.resolved(f.left), e.resolved(f.right))
	}
}
