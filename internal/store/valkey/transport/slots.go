package transport

import "strings"

// SlotCount is the number of a cluster's slots.
const SlotCount = 16384

// Slot is the cluster slot of the keys with this tag: its CRC-16/XMODEM.
func Slot(tag []byte) uint16 {
	var crc uint16
	for _, b := range tag {
		x := crc>>8 ^ uint16(b)
		x ^= x >> 4
		crc = crc<<8 ^ x<<12 ^ x<<5 ^ x
	}
	return crc % SlotCount
}

// slotOfKey is the slot of a key that has a tag, as all of ours do.
func slotOfKey(key string) uint16 {
	_, tag, _ := strings.Cut(key, "{")
	tag, _, _ = strings.Cut(tag, "}")
	return Slot([]byte(tag))
}
