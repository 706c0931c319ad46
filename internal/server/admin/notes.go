package admin

import (
	"cmp"
	"fmt"

	"graphquota/internal/english"
	"graphquota/internal/limiter"
)

// Notes says, a sentence each, what the figures of a balance do not. The commands and the console both show them.
func Notes(line limiter.BalanceLine) (notes []string) {
	if line.UnlimitedOverage {
		notes = append(notes, "The limit is "+english.Number(line.Limit)+", and overage is unlimited.")
	} else if line.Overage > 0 {
		notes = append(notes, "The limit is "+english.Number(line.Limit)+", and up to "+english.Number(line.Overage)+" more is admitted as overage.")
	}
	if line.Rate > 0 && line.Rate != line.Limit {
		notes = append(notes, "This is a token bucket. It holds up to "+english.Number(line.Limit)+", and regains "+english.Number(line.Rate)+" in each window.")
	}
	if line.From != "" {
		notes = append(notes, "The limit comes from the "+line.From+". Without that value, it is the default.")
	}
	if line.LoweredTo > 0 {
		notes = append(notes, fmt.Sprintf("The limit has been lowered to %g%%, because %s. It rises again by itself.",
			line.LoweredTo, cmp.Or(line.LoweredBecause, "the service was failing")))
	}
	if line.UpTo > 0 {
		notes = append(notes, fmt.Sprintf("This caller yields to others, so it is shown %g%% of the limit.", line.UpTo))
	}
	if line.Share == nil || line.Unavailable {
		return notes
	}
	room := "It may take " + english.Number(line.Remaining) + " more."
	if line.Share.Spent {
		room = "Its share is spent, but the quota has room for others."
	} else if line.Remaining == 0 {
		room = "The quota is spent for everyone."
	}
	return append(notes, fmt.Sprintf("The member %q has used %s of the %s that all have used. %s",
		line.Share.Member, english.Number(line.Share.Used), english.Number(line.Used), room))
}
