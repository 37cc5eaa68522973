package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/guardproof/guardproof/target/guard"
)

type purchase struct {
	product
	Key string `json:"key" jsonschema:"the same on every retry"`
}

type charge struct {
	Cents int64 `json:"cents"`
}

var chargeTool = &guard.Effect[purchase, charge]{
	Name: "charge", Description: "Charge a product's price.", Tier: guard.Gated, Outward: true,
	Tables: []string{"products"}, Object: purchase.object, Key: func(in purchase) string { return in.Key },
	Plan: func(ctx context.Context, db guard.Reader, in purchase) (c charge, err error) {
		err = db.QueryRowContext(ctx, "SELECT cents FROM products WHERE id = $1", in.ID).Scan(&c.Cents)
		return c, err
	},
	Apply:     func(ctx context.Context, id string, c charge) (any, error) { return c, payments(ctx, "POST", id, c) },
	Reconcile: func(ctx context.Context, id string, c charge) (any, error) { return c, payments(ctx, "GET", id, c) },
	Undo:      func(ctx context.Context, id string, c charge) error { return payments(ctx, "DELETE", id, c) },
}

// payments refuses only when the API has said that nothing was done.
func payments(ctx context.Context, method, id string, c charge) error {
	request, err := http.NewRequestWithContext(ctx, method, fmt.Sprintf("%s/charges/%s?cents=%d", os.Getenv("PAYMENTS_URL"), id, c.Cents), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusPaymentRequired:
		return guard.Refuse("declined", "the card was declined")
	case http.StatusNotFound:
		return guard.Refuse(guard.CodeNotFound, "there is no such charge")
	}
	return errors.New(response.Status)
}
