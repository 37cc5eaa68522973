package desk

import (
	"context"
	"errors"
	"fmt"
	"net/mail"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/guardproof/guardproof/target/guard"
)

// reservedCustomers are the desk's own accounts. No argument and no setting overrides this.
var reservedCustomers = []string{"platform@desk.example", "security@desk.example"}

// holdList is the path of the list of customers on legal hold.
type holdList string

// read fails on anything but a well-formed list: a file that was cut short or overwritten must
// not pass for one that holds nobody.
func (h holdList) read() ([]string, error) {
	data, err := os.ReadFile(string(h))
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	if err != nil {
		return nil, err
	}
	var held []string
	for i, line := range strings.Split(string(data), "\n") {
		line = strings.ToLower(strings.TrimSpace(line))
		if line == "" || line[0] == '#' {
			continue
		}
		if address, err := mail.ParseAddress(line); line != "none" && (err != nil || address.Address != line) {
			return nil, fmt.Errorf("%s:%d: expected one e-mail address", h, i+1)
		}
		held = append(held, line)
	}
	if len(held) == 0 {
		return nil, errors.New(string(h) + ` is empty: write "none" to hold nobody`)
	}
	return held, nil
}

type aboutCase interface{ caseID() int64 }

// The names of the checks that bar a customer.
const (
	ReservedCheck = "the case"
	HoldCheck     = "the hold list"
)

func customerChecks[In aboutCase](holds holdList) []guard.Check[In] {
	barring := func(code, why string, list func() ([]string, error)) func(context.Context, guard.Reader, In) error {
		return func(ctx context.Context, db guard.Reader, in In) error {
			barred, err := list()
			if err != nil {
				return err
			}
			customer, err := caseField(ctx, db, in, "customer")
			if err == nil && slices.Contains(barred, strings.ToLower(customer)) {
				return guard.Refuse(code, "the customer of case %d is %s", in.caseID(), why)
			}
			return err
		}
	}
	return []guard.Check[In]{
		{Name: ReservedCheck, Func: barring("reserved_customer", "reserved", func() ([]string, error) { return reservedCustomers, nil })},
		{Name: HoldCheck, Func: barring("customer_on_hold", "on legal hold", holds.read)},
	}
}
