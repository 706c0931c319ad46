package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// wordSize is how many bytes are looked at together. The text between the escapes of a document is so
// short that a call of bytes.IndexByte for each part would take longer than the search.
const wordSize = 8

// indexInWord returns the place of the first c among the bytes of a little-endian word, or else wordSize.
func indexInWord(word uint64, c byte) int {
	const lowBits, highBits = 0x0101010101010101, 0x8080808080808080
	// Each c becomes zero. The first zero is the first byte whose high bit the subtraction turns on.
	word ^= lowBits * uint64(c)
	return bits.TrailingZeros64((word-lowBits)&^word&highBits) / 8
}

// indexByte is bytes.IndexByte, and faster if the byte is near. Most keys and values are short.
func indexByte(text []byte, c byte) int {
	if len(text) >= wordSize {
		if i := indexInWord(binary.LittleEndian.Uint64(text), c); i < wordSize {
			return i
		}
	}
	return bytes.IndexByte(text, c)
}
