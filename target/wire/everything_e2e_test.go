//go:build e2e

package wire_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/wire"
)

// The server has no option for its address, and would listen on all of them.
const loopbackOnly = `data:text/javascript,import{Server}from"node:net";const listen=Server.prototype.listen;` +
	`Server.prototype.listen=function(port,...rest){return listen.call(this,port,"127.0.0.1",...rest)}`

func overEverything(t *testing.T, entry string, transport wire.Transport, opts wire.Options) *wire.Client {
	g := NewWithT(t)
	mode := map[wire.Transport]string{wire.Stdio: "stdio", wire.HTTP: "streamableHttp", wire.SSE: "sse"}[transport]
	port := rig.FreePort(t)
	server := exec.Command(rig.Program(t, "node"), "--import", loopbackOnly, entry, mode)
	server.Env = []string{fmt.Sprint("PORT=", port)}
	serverIn, toServer := pipe(t)
	fromServer, serverOut := pipe(t)
	if transport == wire.Stdio {
		server.Stdin, server.Stdout = serverIn, serverOut
	}
	g.Expect(server.Start()).To(Succeed())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })

	if transport == wire.Stdio {
		client, err := wire.ConnectStdio(limited(t), fromServer, toServer, opts)
		g.Expect(err).NotTo(HaveOccurred())
		closeLater(t, client)
		return client
	}
	address := fmt.Sprint("127.0.0.1:", port)
	g.Eventually(func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}).Should(Succeed())
	path := map[wire.Transport]string{wire.HTTP: "/mcp", wire.SSE: "/sse"}[transport]
	return overHTTP(t, wire.Endpoint{URL: "http://" + address + path}, opts)
}

func TestE2EServerEverything(t *testing.T) {
	entry := filepath.Join(rig.NPM(t, "@modelcontextprotocol/server-everything@2026.8.31"), "@modelcontextprotocol/server-everything/dist/index.js")
	if !rig.Published(t) {
		return
	}
	for _, transport := range []wire.Transport{wire.Stdio, wire.HTTP, wire.SSE} {
		t.Run(string(transport), func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			var warnings journal
			client := overEverything(t, entry, transport, wire.Options{Roots: []string{"file:///data"}, Elicit: accept(`{"name":"Ada"}`), Warn: warnings.add})
			g.Expect(client.Info()).To(And(HaveField("Transport", transport), HaveField("Protocol", legacy), HaveField("ServerName", "mcp-servers/everything")))

			ctx := limited(t)
			g.Expect(client.ListTools(ctx)).To(ContainElement(HaveField("Name", "echo")))
			call := func(name, args string) (wire.Reply, error) {
				return client.Call(ctx, wire.Call{Name: name, Args: json.RawMessage(args)})
			}
			g.Expect(call("echo", `{"message":"grüß <&>"}`)).To(HaveField("Text", "Echo: grüß <&>"))
			g.Expect(call("get-sum", `{"a":"one"}`)).To(HaveField("IsError", true))
			g.Expect(call("get-structured-content", `{"location":"Chicago"}`)).To(HaveField("Structured", ContainSubstring("temperature")))
			g.Expect(call("get-roots-list", "")).To(HaveField("Text", ContainSubstring("file:///data")))
			g.Expect(call("trigger-elicitation-request", "")).To(HaveField("Text", ContainSubstring("Name: Ada")))

			abandoned, giveUp := context.WithCancel(ctx)
			_, err := client.Call(abandoned, wire.Call{Name: "trigger-long-running-operation", Args: json.RawMessage(`{"duration":600}`), Sent: giveUp})
			g.Expect(err).To(Equal(context.Canceled))

			// This tool runs only as a task.
			g.Expect(call("simulate-research-query", `{"topic":"tides"}`)).To(And(HaveField("IsError", false), HaveField("Text", ContainSubstring("Research Report: tides"))))
			g.Expect(warnings.all()).To(BeEmpty())
		})
	}
}
