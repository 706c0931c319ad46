package memory

import (
	"testing"

	"graphquota/internal/store/countertest"
)

func open(*testing.T) countertest.Backend { return countertest.Backend{Store: New(DefaultCapacity)} }

func TestContract(t *testing.T) { countertest.Run(t, open) }

func TestModel(t *testing.T) { countertest.Model(t, 100, open) }

func TestFairSharesMeetTheirTargets(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	countertest.Simulate(t, open)
}
