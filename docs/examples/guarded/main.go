// Command guarded lets an agent read prices, and change one or charge it when a person approves.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/guardproof/guardproof/target/desk/console"
	"github.com/guardproof/guardproof/target/guard"
)

type product struct {
	ID int64 `json:"id"`
}

func (p product) object() string { return fmt.Sprint("product/", p.ID) }

type repricing struct {
	product
	Cents uint32 `json:"cents"`
	Key   string `json:"key" jsonschema:"the same on every retry"`
}

var tools = []guard.Tool{&guard.Read[product]{
	Name: "get_product", Description: "Get a product.", Tables: []string{"products"}, Object: product.object,
	Handle: func(ctx context.Context, db guard.Reader, in product) (any, error) {
		return guard.One(ctx, db, "SELECT * FROM products WHERE id = $1", in.ID)
	},
}, &guard.Write[repricing]{
	Name: "set_price", Description: "Change a price.", Tier: guard.Gated, Outward: true, Undo: guard.Reversible,
	Scope:  guard.Scope{Table: "products", Update: []string{"cents"}},
	Object: repricing.object, Key: func(in repricing) string { return in.Key },
	Handle: func(_ context.Context, _ guard.Reader, in repricing) (guard.Change, error) {
		return guard.Update(in.ID, guard.Row{"cents": in.Cents}), nil
	},
}, chargeTool}

func main() {
	g := must(guard.Open(context.Background(), guard.Config{Name: "shop", Tools: tools, Database: "shop.db", Migrations: []string{
		"CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, cents INTEGER); INSERT INTO products VALUES (1, 'Tea', 400)"}}))
	defer g.Close()
	pages := must(console.New(g, os.Getenv("CONSOLE_PASSWORD")))
	go func() { log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("CONSOLE_PORT"), pages)) }()
	must(0, g.ServeStdio(context.Background(), must(g.StandingRun(guard.ModeDefault)), os.Stdin, os.Stdout))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
