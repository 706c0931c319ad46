package operation

// What each kind of work counts, in work steps of about 40 ns.
const (
	// bytesHashedInOneStep covers finding a text in the cache and comparing it.
	bytesHashedInOneStep = 256
	// bytesScannedInOneStep covers one pass over JSON, to skip it or to unescape it.
	bytesScannedInOneStep = 8
	// bytesLexedInOneStep covers one pass over a document.
	bytesLexedInOneStep = 16
	// bytesParsedInOneStep and stepsToParseToken cover normalizing a document and parsing it.
	bytesParsedInOneStep = 6
	stepsToParseToken    = 10
	// stepsToCheckToken covers finding an operation's shape.
	stepsToCheckToken = 3
	// bytesFingerprintedInOneStep and stepsToFingerprintToken cover finding a document in the manifest.
	bytesFingerprintedInOneStep = 6
	stepsToFingerprintToken     = 3
	// stepsToStartReading covers the tables that every new document needs, and its place in the cache.
	stepsToStartReading = 150

	// Compiling looks at a node, looks a name up, keeps a part of the program, or copies a name.
	stepsToLook          = 1
	stepsToLookUp        = 3
	stepsToKeep          = 20
	bytesCopiedInOneStep = 2

	// stepsToHashValue and bytesFoldedInOneStep cover normalizing the value of an argument, and hashing it.
	stepsToHashValue     = 8
	bytesFoldedInOneStep = 2

	// skipsInOneStep is how many selections, sets or members can be passed over in one step.
	skipsInOneStep = 8
	// stepsToParseFloat covers the slowest numbers, which need arithmetic on long decimals.
	stepsToParseFloat = 500
)

// The most steps that one call of Metered can spend.
const (
	// MaxReadSteps bounds Analyze and AnalyzeQuoted.
	MaxReadSteps = maxTextSteps + maxCompileSteps + maxStraySteps + maxFixedPriceSteps
	// MaxPriceSteps bounds Price.
	MaxPriceSteps = 4_000_000
	// MaxMeasureSteps bounds Measure.
	MaxMeasureSteps = MaxPriceSteps + maxResponseSteps
)

const (
	// maxTextSteps is enough for all the work on a text that is within the limits on bytes and tokens.
	maxTextSteps = stepsToStartReading + 4*advanceSteps +
		(maxQuotedBytes+MaxBytes)/bytesHashedInOneStep + (maxQuotedBytes+MaxBytes)/bytesScannedInOneStep +
		MaxBytes/bytesLexedInOneStep + MaxBytes/bytesParsedInOneStep + MaxBytes/bytesFingerprintedInOneStep +
		MaxTokens*(stepsToLook+stepsToParseToken+stepsToCheckToken+stepsToFingerprintToken)
	// maxCompileSteps bounds compiling, which the width of a schema's abstract types multiplies.
	maxCompileSteps = 750_000
	// maxStraySteps bounds finding an operation's strays, and compiling them.
	maxStraySteps = 1_000_000
	// maxFixedPriceSteps bounds pricing an operation that no variable affects, which is done once.
	maxFixedPriceSteps = 500_000
	// maxResponseSteps bounds reading a response and matching it to its operation.
	maxResponseSteps = 4_000_000
)
