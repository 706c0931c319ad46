package caller

// maxAccountSize is the length of the longest account name that is kept as it is.
const maxAccountSize = 200

// AccountName returns the name under which an account is counted, granted and billed: the name itself,
// or the digest of a long one. It is part of the stored format. Applying it twice changes nothing more.
func AccountName(name string) string {
	if len(name) > maxAccountSize {
		return "#" + Digest(name)
	}
	return name
}
