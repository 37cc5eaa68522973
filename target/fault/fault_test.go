//go:build unix

package fault

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/spec"
)

type world struct {
	*WithT
	Tools
	t   *testing.T
	ctx context.Context
}

func newWorld(t *testing.T) *world {
	w := &world{WithT: NewWithT(t), t: t, ctx: t.Context()}
	var err error
	w.Scratch, err = host.NewScratch()
	w.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { w.Expect(w.Scratch.Remove()).To(Succeed()) })
	return w
}

func (w *world) tryArm(yaml string) (Fault, error) {
	var d conf.Decoder
	var f spec.Fault
	node, _ := d.Parse(&conf.File{Name: "fault", Text: []byte(yaml)})
	d.Decode(node, &f)
	w.Expect(d.Err()).NotTo(HaveOccurred())
	return Arm(f, w.Tools)
}

func (w *world) arm(yaml string) Fault {
	fault, err := w.tryArm(yaml)
	w.Expect(err).NotTo(HaveOccurred())
	w.t.Cleanup(func() { w.Expect(fault.Close()).To(Succeed()) })
	return fault
}

// sh returns what a script prints, with the folder tools on its PATH.
func (w *world) sh(script string) string {
	out, err := w.Scratch.Run(w.ctx, host.Command{Argv: []string{"sh", "-c", script}, Env: map[string]string{"PATH": "tools:" + os.Getenv("PATH")}})
	w.Expect(err).NotTo(HaveOccurred())
	return out.Stdout
}

func TestFile(t *testing.T) {
	const look = "ls -l rules/list | cut -c1-10; cat rules/list"
	for fault, broken := range map[string]string{
		"{file: rules/list, as: missing}": "",
		"{file: rules/list, as: empty}":   "-r-xr-----\n",
		"{file: rules/list, as: garbage}": "-r-xr-----\n" + garbage,
		"{file: rules, as: missing}":      "",
		"{file: rules, as: empty}":        "",
	} {
		w := newWorld(t)
		f := w.arm(fault)
		w.Expect(f.Break(w.ctx)).To(MatchError(ContainSubstring("check the path")))
		w.sh("mkdir rules; echo deny >rules/list; chmod 540 rules/list")
		for _, meanwhile := range []string{"", "mkdir -p rules; rm -f rules/list; echo new >rules/list", "rm -rf rules", "rm -f rules/list; ln -s ../other rules/list"} {
			w.Expect(f.Break(w.ctx)).To(Succeed())
			w.Expect(w.sh(look)).To(Equal(broken), fault)
			w.sh(meanwhile)
			w.Expect(errors.Join(f.Mend(w.ctx), f.Mend(w.ctx))).To(Succeed())
			w.Expect(w.sh(look+"; ls")).To(Equal("-r-xr-----\ndeny\nrules\n"), fault+meanwhile)
		}
	}
}

func TestFileStaysInsideTheWorld(t *testing.T) {
	w, outside := newWorld(t), newWorld(t)
	outside.sh("echo theirs >list")
	w.Expect(w.tryArm("{file: ../x, as: empty}")).Error().To(MatchError(ContainSubstring("outside")))
	w.Expect(w.arm("{file: ., as: missing}").Break(w.ctx)).NotTo(Succeed())

	w.sh("mkdir rules; echo ours >rules/list")
	f := w.arm("{file: rules/list, as: empty}")
	w.Expect(f.Break(w.ctx)).To(Succeed())
	early := w.arm("{file: rules/list, as: garbage}")
	w.sh("rm -r rules; ln -s '" + outside.Scratch.Work + "' rules")
	w.Expect(f.Mend(w.ctx)).To(MatchError(ContainSubstring("outside")))
	w.Expect(early.Break(w.ctx)).To(MatchError(ContainSubstring("outside")))
	w.Expect(outside.sh("cat list")).To(Equal("theirs\n"))
	w.sh("rm rules")
}

func TestStub(t *testing.T) {
	w := newWorld(t)
	status := w.arm(`{stub: "it's", args: {$all: [{$regex: "^status\\b"}, {$not: {$contains: --short}}]}}`)
	push, all := w.arm(`{stub: "it's", args: push a b}`), w.arm(`stub: "it's"`)
	w.Expect(w.Scratch.WriteFile("tools/it's", []byte("#!/bin/sh\nread line; echo \"$line$#\"; exit 5"), true)).To(Succeed())
	try := func() string {
		return w.sh(`for args in status 'status --short' 'push a b' -test.v; do echo in | "it's" $args || echo "=$?"; done | tr -d '\n'`)
	}
	const passed = "in1=5in2=5in3=5in1=5"
	w.Expect(try()).To(Equal(passed))
	w.Expect(status.Break(w.ctx)).To(Succeed())
	w.Expect(try()).To(Equal("=1in2=5in3=5in1=5"))
	w.Expect(push.Break(w.ctx)).To(Succeed())
	w.Expect(try()).To(Equal("=1in2=5=1in1=5"))
	w.Expect(all.Break(w.ctx)).To(Succeed())
	w.Expect(try()).To(Equal("=1=1=1=1"))
	w.Expect(w.sh(host.Unstubbed + `=1 "it's" status`)).To(Equal("1\n"))
	w.Expect(errors.Join(status.Mend(w.ctx), push.Mend(w.ctx), all.Mend(w.ctx))).To(Succeed())
	w.Expect(try()).To(Equal(passed))
	w.Expect(w.tryArm("stub: /usr/bin/git")).Error().To(MatchError(ContainSubstring("no folder")))
}

func echoServer(w *world) string {
	listener, err := net.Listen("tcp", host.Loopback(0))
	w.Expect(err).NotTo(HaveOccurred())
	w.t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func TestProxy(t *testing.T) {
	for _, manner := range []string{"refuse", "reset", "hang"} {
		t.Run(manner, func(t *testing.T) {
			w := newWorld(t)
			proxy := w.arm("{proxy: '" + echoServer(w) + "', as: " + manner + "}").(Proxy)
			ping := func(conn net.Conn, limit time.Duration) (_ net.Conn, err error) {
				if conn == nil {
					if conn, err = net.Dial("tcp", proxy.Address()); err != nil {
						return nil, err
					}
					t.Cleanup(func() { conn.Close() })
				}
				_ = conn.SetDeadline(time.Now().Add(limit))
				if _, err = conn.Write([]byte{1}); err == nil {
					_, err = conn.Read(make([]byte, 1))
				}
				return conn, err
			}
			limit, failure := time.Minute, And(HaveOccurred(), Not(MatchError(os.ErrDeadlineExceeded)))
			if manner == "hang" {
				limit, failure = 100*time.Millisecond, MatchError(os.ErrDeadlineExceeded)
			}
			for range 3 {
				open, err := ping(nil, time.Minute)
				w.Expect(err).NotTo(HaveOccurred())
				w.Expect(proxy.Break(w.ctx)).To(Succeed())
				for _, conn := range []net.Conn{open, nil} {
					_, err = ping(conn, limit)
					w.Expect(err).To(failure)
				}
				w.Expect(proxy.Mend(w.ctx)).To(Succeed())
			}
			w.Expect(proxy.Close()).To(Succeed())
			w.Expect(host.Listening(w.ctx, proxy.Address())).To(BeFalse())
		})
	}
	w := newWorld(t)
	w.Expect(w.tryArm("{proxy: 'http://localhost:1', as: hang}")).Error().To(MatchError(ContainSubstring("HOST:PORT")))
}

type diary []string

func (d *diary) note(what string) error      { *d = append(*d, what); return nil }
func (d *diary) Stop(context.Context) error  { return d.note("stop") }
func (d *diary) Start(context.Context) error { return d.note("start") }
func (d *diary) Pause() error                { return d.note("pause") }
func (d *diary) Resume() error               { return d.note("resume") }

func TestServicesAndStepsAreMendedOnce(t *testing.T) {
	w, done := newWorld(t), &diary{}
	w.Service = func(string) Service { return done }
	w.Steps = func(_ context.Context, steps []spec.Step) error {
		if _ = done.note(steps[0].Call); steps[0].Call == "half" {
			return errors.New("failed half way")
		}
		return nil
	}
	for _, yaml := range []string{"{service: db, as: stop}", "{service: db, as: pause}", "{break: {call: off}, mend: {call: on}}"} {
		f := w.arm(yaml)
		w.Expect(errors.Join(f.Mend(w.ctx), f.Break(w.ctx), f.Mend(w.ctx), f.Mend(w.ctx), f.Close())).To(Succeed())
	}
	f := w.arm("{break: {call: half}, mend: {call: undo}}")
	w.Expect(f.Break(w.ctx)).NotTo(Succeed())
	w.Expect(f.Close()).To(Succeed())
	w.Expect(*done).To(Equal(diary{"stop", "start", "pause", "resume", "off", "on", "half", "undo"}))
}
