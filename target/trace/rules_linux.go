//go:build amd64 || arm64

package trace

import (
	"maps"

	"golang.org/x/sys/unix"
)

// rule is how one system call is traced. With no test, every such call is.
type rule struct {
	when   test
	handle func(*Trace, *call) response
}

// none stands for an argument that a call lacks.
const none = -1

var (
	removing   = change{verb: "remove", needsFile: true, inFolder: true, destroys: true}
	making     = change{verb: "create", needsNone: true, inFolder: true, destroys: true}
	truncating = change{verb: "write", follows: true, needsFile: true, destroys: true}
	movingFrom = change{verb: "move", needsFile: true, inFolder: true, destroys: true, moves: true}
	movingTo   = change{verb: "write", inFolder: true, destroys: true}
	marking    = change{verb: "change its mode, owner, times or attributes", follows: true, needsFile: true}
	markLink   = change{verb: marking.verb, needsFile: true}
)

func (t *Trace) rules() map[int32]rule {
	rules := map[int32]rule{
		unix.SYS_OPENAT:    opens(0, 1, 2),
		unix.SYS_OPENAT2:   {handle: (*Trace).openat2},
		unix.SYS_TRUNCATE:  changes(operand{none, 0, truncating}),
		unix.SYS_FTRUNCATE: changes(operand{0, none, truncating}),
		unix.SYS_UNLINKAT:  changes(operand{0, 1, removing}),
		unix.SYS_MKDIRAT:   changes(operand{0, 1, making}),
		unix.SYS_MKNODAT:   changes(operand{0, 1, making}),
		unix.SYS_SYMLINKAT: changes(operand{1, 2, making}),
		unix.SYS_LINKAT:    changes(operand{2, 3, making}),
		unix.SYS_RENAMEAT:  changes(operand{0, 1, movingFrom}, operand{2, 3, movingTo}),
		unix.SYS_RENAMEAT2: changes(operand{0, 1, movingFrom}, operand{2, 3, movingTo}),
		unix.SYS_FCHMOD:    changes(operand{0, none, marking}),
		unix.SYS_FCHMODAT:  changes(operand{0, 1, marking}),
		unix.SYS_FCHMODAT2: marksAt(3),
		unix.SYS_FCHOWN:    changes(operand{0, none, marking}),
		unix.SYS_FCHOWNAT:  marksAt(4),
		unix.SYS_UTIMENSAT: marksAt(3),
		unix.SYS_EXECVE:    {when: unlessOurs(), handle: func(t *Trace, c *call) response { return t.run(c, none, 0) }},
		unix.SYS_EXECVEAT:  {handle: func(t *Trace, c *call) response { return t.run(c, 0, 1) }},
		unix.SYS_CONNECT:   {handle: (*Trace).connect},
		unix.SYS_SENDTO:    {when: ifNotNull(4), handle: (*Trace).sendto},
		unix.SYS_LISTEN:    {handle: (*Trace).listen},
		unix.SYS_BIND:      {handle: (*Trace).bind},
	}
	maps.Copy(rules, olderCalls(t.Seal))
	if t.StandIn != nil {
		rules[unix.SYS_SENDMSG] = rule{handle: func(t *Trace, c *call) response { return t.sendMessages(c, 1) }}
		rules[unix.SYS_SENDMMSG] = rule{handle: func(t *Trace, c *call) response { return t.sendMessages(c, c.int(2)) }}
		rules[unix.SYS_RECVFROM] = rule{when: ifNotNull(4), handle: (*Trace).recvfrom}
	}
	if t.Seal {
		maps.Copy(rules, map[int32]rule{
			unix.SYS_SETXATTR:          changes(operand{none, 0, marking}),
			unix.SYS_LSETXATTR:         changes(operand{none, 0, markLink}),
			unix.SYS_FSETXATTR:         changes(operand{0, none, marking}),
			unix.SYS_REMOVEXATTR:       changes(operand{none, 0, marking}),
			unix.SYS_LREMOVEXATTR:      changes(operand{none, 0, markLink}),
			unix.SYS_FREMOVEXATTR:      changes(operand{0, none, marking}),
			unix.SYS_KILL:              signals(0, 1),
			unix.SYS_RT_SIGQUEUEINFO:   signals(0, 1),
			unix.SYS_PIDFD_SEND_SIGNAL: {handle: (*Trace).signalByDescriptor},
			sysStatAt:                  {when: unlessAnyBit(3, unix.AT_EMPTY_PATH), handle: looksFor(1)},
		})
	}
	return rules
}
