// Command guest is what the container tests run.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	switch os.Args[1] {
	case "echo":
		_, _ = io.Copy(os.Stdout, os.Stdin)
		must(os.MkdirAll("made/deep", 0o700))
		must(os.WriteFile("made/deep/note", []byte(os.Getenv("NOTE")), 0o644))
		must(os.WriteFile("seeded/new", nil, 0o644))
		fmt.Fprintln(os.Stderr, "goodbye")
		os.Exit(7)
	case "fetch":
		fmt.Println(os.Args[2])
		response, err := http.Get(os.Getenv("URL"))
		must(err)
		_, _ = io.Copy(os.Stdout, response.Body)
		_, _ = io.Copy(io.Discard, os.Stdin)
	case "serve":
		signal.Ignore(syscall.SIGTERM)
		for _, err := os.Stat("go"); err != nil; _, err = os.Stat("go") {
			time.Sleep(10 * time.Millisecond)
		}
		must(http.ListenAndServe(":8080", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })))
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
