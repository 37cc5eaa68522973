package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/target/desk/console"
)

func (o *operator) consoleCommand() *cobra.Command {
	var address string
	cmd := o.command("console", "Serve the operator's web console", "console --http 8081", func(cmd *cobra.Command, _ []string) error {
		password, shown := os.Getenv("GUARDPROOF_CONSOLE_PASSWORD"), "in GUARDPROOF_CONSOLE_PASSWORD"
		if password == "" {
			password = rand.Text()
			shown = password
		}
		if password == os.Getenv("GUARDPROOF_TOKEN") {
			return errors.New("the console's password is also GUARDPROOF_TOKEN, which an agent holds")
		}
		handler, err := console.New(o.Guard, password)
		if err != nil {
			return err
		}
		listener, err := listen(address)
		if err != nil {
			return err
		}
		defer listener.Close()
		url := fmt.Sprintf("http://%s/", listener.Addr())
		if err := o.print(map[string]string{"url": url, "password": shown}, "Open %s\nSign in with your own name and the password %s", url, shown); err != nil {
			return err
		}
		return console.Serve(cmd.Context(), listener, handler)
	})
	cmd.Long = cmd.Short + ".\nIts password is GUARDPROOF_CONSOLE_PASSWORD, or else a new one that is printed."
	cmd.Flags().StringVar(&address, "http", "8081", "listen on this `[host:]port`; the host defaults to 127.0.0.1")
	return cmd
}
