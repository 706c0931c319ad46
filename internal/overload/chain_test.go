package overload

import (
	"fmt"
	"testing"
)

func TestNoFloodFillsTheRoomOfChainedCalls(t *testing.T) {
	for name, flood := range map[string]func(i int) (owner string, size int){
		"one caller, 60 kB":       func(int) (string, int) { return "flood", 60_000 },
		"one caller, light calls": func(int) (string, int) { return "flood", 1000 },
		"one caller, every size":  func(i int) (string, int) { return "flood", 600 << (i % 7) },
		"many callers, 60 kB":     func(i int) (string, int) { return fmt.Sprint(i), 60_000 },
		"the same name as others": func(int) (string, int) { return "light", 60_000 },
		"many callers, 20 kB":     func(i int) (string, int) { return fmt.Sprint(i), 20_000 },
	} {
		room := NewChainRoom()
		var held []Reservation
		reserve := func(owner string, size int) bool {
			reservation, ok := room.Reserve(&Work{owner: Owner{Name: owner}}, size)
			if ok {
				held = append(held, reservation)
			}
			return ok
		}
		for i := range 5000 {
			reserve(flood(i))
		}
		for i := range 100 {
			if !reserve([]string{"light", "other"}[i%2], 1000) {
				t.Fatalf("beside %s, light call %d got no room", name, i+1)
			}
		}
		used := room.Used()
		for _, reservation := range held {
			reservation.Release()
		}
		if used > ChainCallBytes || room.Used() != 0 || len(room.shares) != 0 {
			t.Errorf("%s: %d bytes were held, and %d in %d shares still are", name, used, room.Used(), len(room.shares))
		}
	}
}
