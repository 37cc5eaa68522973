package private

import (
	"fmt"
	"strings"
)

// isCardNumber goes by the length, the networks' first digits and the Luhn check.
func isCardNumber(text string) bool {
	digits := digitsOf(text)
	return len(digits) >= 13 && len(digits) <= 19 && digits[0] >= '2' && digits[0] <= '6' && luhnSum(digits)%10 == 0
}

func luhnSum(digits string) (sum int) {
	for i := range len(digits) {
		digit := int(digits[len(digits)-1-i]-'0') * (1 + i%2)
		sum += digit/10 + digit%10
	}
	return sum
}

// cardStandIn passes the same check, since a tool may make it.
func cardStandIn(n int) string {
	start := fmt.Sprintf("400000%09d", n)
	return fmt.Sprint(start, (10-luhnSum(start+"0")%10)%10)
}

func compact(text string) string {
	return strings.ToUpper(strings.NewReplacer(" ", "", "-", "", ".", "").Replace(strings.Map(plainSeparator, text)))
}

func isIBAN(text string) bool {
	iban := compact(text)
	return len(iban) >= 15 && len(iban) <= 34 && ibanRemainder(iban) == 1
}

func ibanRemainder(iban string) (remainder int) {
	for _, r := range iban[4:] + iban[:4] {
		if r >= 'A' {
			remainder = (remainder*100 + int(r-'A') + 10) % 97
		} else {
			remainder = (remainder*10 + int(r-'0')) % 97
		}
	}
	return remainder
}

func ibanStandIn(n int) string {
	account := fmt.Sprintf("TEST%014d", n)
	return fmt.Sprintf("GB%02d%s", 98-ibanRemainder("GB00"+account), account)
}

// validRuns finds the runs of whole groups that pass a check, as a number may stand between others.
func validRuns(text string, valid func(string) bool) (found []string) {
	const longest = 48
	isGap := func(i int) bool { return i < 0 || i == len(text) || strings.IndexByte(" -", text[i]) >= 0 }
	for start := 0; start < len(text); start++ {
		for end := min(len(text), start+longest); end > start && isGap(start-1) && !isGap(start); end-- {
			if isGap(end) && !isGap(end-1) && valid(text[start:end]) {
				found, start = append(found, text[start:end]), end
			}
		}
	}
	return found
}
