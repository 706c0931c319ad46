package transport

import (
	"strings"
	"testing"
)

// reply is an error that a server sent.
type reply string

func (r reply) Error() string { return string(r) }

func (reply) RedisError() {}

func TestTheMessagesOfOtherServersAreUnderstood(t *testing.T) {
	for message, want := range map[reply]string{
		"ERR Error compiling script (new function): user_script:1: unexpected symbol near '#'":         "unsupported",
		"ERR Unknown Redis command called from script script: 8a08, on @user_script:1.":                "unsupported",
		"ERR user_script:1: Script attempted to access nonexistent global variable 'struct' script: 5": "unsupported",
		"WRONGTYPE Operation against a key holding the wrong kind of value":                            "other",
	} {
		if got := Reason(message); got != want {
			t.Errorf("%s: got %s, want %s", message, got, want)
		}
	}
}

func TestAForbiddenCommandIsNamedFromItsLine(t *testing.T) {
	script := NewScript("#!lua\nredis.call('TIME')\nredis.call('MGET', 'a')\nerror(x)")
	for line, want := range map[string]string{"3": "may not run 'mget':", "4": "may not run 'mget' or 'time':"} {
		err := script.nameCommand(reply("ERR " + unnamedRefusal + " can't run this command or subcommand script: 8e0d, on @user_script:" + line + "."))
		if !strings.Contains(err.Error(), want) || Reason(err) != "auth" {
			t.Errorf("line %s: got %v (%s), want %q", line, err, Reason(err), want)
		}
	}
}
