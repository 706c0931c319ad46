package overload

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTransfersThatStallDelayAnotherOwnerByATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, began := NewGuard(2), time.Now()
		transfer := func(owner string) {
			var transfer Transfer
			transfer.Identify(guard, Owner{Name: owner})
			transfer.Continue()
		}
		ended := make(chan struct{})
		for range 100 {
			go func() {
				transfer("flood")
				ended <- struct{}{}
			}()
		}
		synctest.Wait()
		if transfer("other"); time.Since(began) > 2*stallTime {
			t.Errorf("the other owner waited for %v", time.Since(began))
		}
		for range 100 {
			<-ended
		}
		if took := time.Since(began); took != 100*stallTime {
			t.Errorf("the flood took %v, want a turn each", took)
		}
	})
}
