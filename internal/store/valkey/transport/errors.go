package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"graphquota/internal/store/counter"
)

// Reasons lists what Reason returns.
var Reasons = []string{"timeout", "distant", "connection", "tls", "auth", "oom", "readonly", "cluster", "unsupported", "other"}

// lacksFeature matches the ways in which a server says that it cannot run our scripts: it does not know
// their first line, a flag in it, a command, or a library of Lua.
var lacksFeature = regexp.MustCompile(`(?i)unexpected symbol near '#'|invalid flag|(unknown|unsupported) (\w+ )?command|nonexistent global variable`)

// Reason sorts an error of the store into one of Reasons.
func Reason(err error) string {
	network, isNetwork := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, errTooSlow):
		return "distant"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, redis.ErrPoolTimeout), isNetwork && network.Timeout():
		return "timeout"
	case is[*tls.CertificateVerificationError](err), is[x509.HostnameError](err), is[x509.UnknownAuthorityError](err),
		is[x509.CertificateInvalidError](err), is[tls.RecordHeaderError](err):
		return "tls"
	case redis.IsAuthError(err), redis.IsPermissionError(err), redis.HasErrorPrefix(err, "ACL failure"),
		redis.HasErrorPrefix(err, unnamedRefusal):
		return "auth"
	case redis.IsOOMError(err):
		return "oom"
	case redis.IsReadOnlyError(err), redis.IsMasterDownError(err), redis.IsNoReplicasError(err):
		return "readonly"
	case showsCluster(err), redis.IsClusterDownError(err), errors.Is(err, errNoOwner):
		return "cluster"
	case isNetwork, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, redis.ErrClosed),
		redis.IsLoadingError(err), redis.IsMaxClientsError(err):
		return "connection"
	case IsServerError(err) && lacksFeature.MatchString(err.Error()):
		return "unsupported"
	default:
		return "other"
	}
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// IsServerError reports whether err is the server's own reply, as opposed to no reply.
func IsServerError(err error) bool { return is[redis.Error](err) }

// lacksCommand reports whether a working server does not offer a command, or not to this user.
func lacksCommand(err error) bool {
	return IsServerError(err) && (redis.IsPermissionError(err) || Reason(err) == "unsupported" || Reason(err) == "other")
}

// isStoreFault reports whether err says that something is wrong with the server, or the way to it.
func isStoreFault(err error) bool {
	return err != nil && !errors.Is(err, counter.ErrBusy) && !errors.Is(err, ErrIsCluster)
}

// isRedirect reports whether a cluster did not run a command because its slot is elsewhere, or is moving.
func isRedirect(err error) bool {
	_, moved := redis.IsMovedError(err)
	_, ask := redis.IsAskError(err)
	return moved || ask || redis.IsTryAgainError(err)
}

// showsCluster reports whether a command was not run because the server is a cluster.
func showsCluster(err error) bool {
	return errors.Is(err, ErrIsCluster) || isRedirect(err) || redis.HasErrorPrefix(err, "CROSSSLOT")
}

// endsConnection reports whether a connection to address is of no more use after err.
func endsConnection(err error, address string) bool {
	if err == nil {
		return false
	}
	// A server that redirects to its own address stands behind a name that has moved.
	target, moved := redis.IsMovedError(err)
	return !IsServerError(err) || redis.IsReadOnlyError(err) || redis.IsAuthError(err) || moved && target == address
}

// unnamedRefusal is how Redis 7.0 says that the ACL forbids a script a command. It gives only the line.
const unnamedRefusal = "The user executing the script"

var (
	lineOfError    = regexp.MustCompile(`@user_script:(\d+)`)
	commandsCalled = regexp.MustCompile(`call\('(\w+)'`)
)

// nameCommand adds the command that the ACL forbids to an error of the script that does not name it.
func (s *Script) nameCommand(err error) error {
	if err == nil || !redis.HasErrorPrefix(err, unnamedRefusal) {
		return err
	}
	called := commandsCalled.FindAllStringSubmatch(s.source, -1)
	if found := lineOfError.FindStringSubmatch(err.Error()); found != nil {
		lines := strings.Split(s.source, "\n")
		if n, _ := strconv.Atoi(found[1]); n >= 1 && n <= len(lines) && commandsCalled.MatchString(lines[n-1]) {
			called = commandsCalled.FindAllStringSubmatch(lines[n-1], -1)
		}
	}
	var names []string
	for _, call := range called {
		names = append(names, "'"+strings.ToLower(call[1])+"'")
	}
	slices.Sort(names)
	return fmt.Errorf("the user may not run %s: %w", strings.Join(slices.Compact(names), " or "), err)
}
