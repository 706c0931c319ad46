package transport

import (
	"slices"
	"strconv"
	"strings"
)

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

// TagOfEachPrimary returns, for each primary as last known, the lowest number that as a hash tag leads to it.
func (c *Client) TagOfEachPrimary() []string {
	cluster := c.cluster.Load()
	if cluster == nil {
		return []string{"0"}
	}
	tags, left := []string{"0"}, slices.Clone(cluster.knownPrimaries())
	// The numbers below this bound reach every slot.
	for n := 0; len(left) > 0 && n < 110_000; n++ {
		tag := strconv.Itoa(n)
		if i := slices.Index(left, cluster.owners[Slot([]byte(tag))].Load()); i >= 0 {
			tags, left = append(tags, tag), slices.Delete(left, i, i+1)
		}
	}
	return slices.Compact(tags)
}
