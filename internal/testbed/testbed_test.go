package testbed_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/testbed"
)

func TestRestartKeepsTheAddressAndLosesTheKeys(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkeyWithPassword(t, "", "secret")
	server.Do("SET", "k", 1)
	if got := server.Calls("set"); got != 1 {
		t.Errorf("Calls(set) = %d, want 1", got)
	}
	server.Restart()
	if keys := server.Keys(); len(keys) != 0 {
		t.Errorf("keys after a restart = %v, want none", keys)
	}
}

func TestTLSServerWantsItsUser(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkeyWithTLS(t, testbed.MakeCertificates(t), "quota", "secret")
	server.Do("PING")
	server.Username, server.Password = "", ""
	if _, err := server.Try("PING"); err == nil {
		t.Error("PING without a user succeeded")
	}
}

func TestSentinelsFailOver(t *testing.T) {
	t.Parallel()
	group := testbed.StartSentinelGroup(t)
	group.Primary.Kill()
	testbed.Eventually(t, "the failover", func() bool { return group.Current() == group.Replica })
}

func TestReshardMovesKeys(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t)
	from, to := cluster.Nodes[0], cluster.Nodes[1]
	from.Do("SET", "b", 1) // Its slot is 3300.
	cluster.Reshard(from, to)
	if got := to.Text("GET", "b"); got != "1" {
		t.Errorf("GET b at the new node = %s, want 1", got)
	}
}

func TestRunCleansUpAfterAFailure(t *testing.T) {
	var steps []string
	err := testbed.Run(func(t testbed.T) {
		t.Cleanup(func() { steps = append(steps, "first") })
		t.Cleanup(func() { steps = append(steps, "second") })
		testbed.Must(t, errors.New("no luck"))
		steps = append(steps, "unreachable")
	})
	if fmt.Sprint(err) != "no luck" || !slices.Equal(steps, []string{"second", "first"}) {
		t.Errorf("Run = %v after %v", err, steps)
	}
}

func TestServersDieWithACrashedTest(t *testing.T) {
	const variable = "TESTBED_CRASHING"
	if os.Getenv(variable) != "" {
		fmt.Println(testbed.StartValkey(t).Address, "is up")
		time.Sleep(testbed.Patience)
		return
	}
	t.Parallel()
	cmd := exec.Command(os.Args[0], "-test.run="+t.Name())
	cmd.Env = append(os.Environ(), variable+"=1", "TMPDIR="+t.TempDir())
	child := testbed.Start(t, cmd)
	child.AwaitLog("is up")
	address := strings.Fields(child.Log())[0]
	child.Kill()
	testbed.Eventually(t, "the server to die", func() bool {
		connection, err := net.Dial("tcp", address)
		if err == nil {
			connection.Close()
		}
		return err != nil
	})
}
