package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/guardproof/guardproof/reports"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestString(t *testing.T) {
	f := New()
	f.AddSecret("Bearer tok-12345678")
	f.AddVariable("TOKEN", "tok-12345678\n")
	f.AddVariable("SEVEN", "1234567")
	f.AddVariable("PASSWORD", "PASSWORD")
	f.AddVariable("DB", "postgres://app:p%40ss-word@db/app")
	f.AddSecret("Bearer other-token")
	f.AddSecret("Basic " + base64.StdEncoding.EncodeToString([]byte("me:open sesame")))
	f.AddSecret(`a"b/c é&d+e`)
	f.AddSecret("hunt")
	f.AddSecret("1")
	f.AddSecret("abcdefgh")
	f.AddSecret("efghijkl")
	for text, want := range map[string]string{
		"Bearer tok-12345678":                   "Bearer ${env.TOKEN}",
		"got tok-1234… and ...r-token, ok...":   "got ***… and ...***, ok...",
		"TOK-12345678.json":                     "${env.TOKEN}.json",
		"1234567":                               "1234567",
		"PASSWORD":                              "${env.PASSWORD}",
		"postgres://app:p%40ss-word@db/app":     "${env.DB}",
		"wrong: p@ss-word":                      "wrong: ***",
		"bad token other-token.":                "bad token ***.",
		"open sesame":                           "***",
		`a\"b/c é&d+e`:                          "***",
		`a\"b/c \u00e9&d+e`:                     "***",
		`a\\\"b/c \\u00e9&d+e`:                  "***",
		`a\"b\/c é&d+e`:                         "***",
		url.QueryEscape(`a"b/c é&d+e`):          "***",
		"a%22b%2fc%20%c3%a9%26d%2be":            "***",
		"hunt, but not hunter; 1":               "***, but not hunter; 1",
		"abcdefghijkl":                          "******",
		"see https://me:x@y@host/a@b":           "see https://me:***@host/a@b",
		"redis://:pw@host":                      "redis://:***@host",
		"postgres://h/db?password=pw&ssl=1":     "postgres://h/db?password=***&ssl=1",
		"http://host:80/a@b http://h:80?to=a@b": "http://host:80/a@b http://h:80?to=a@b",
	} {
		g := NewWithT(t)
		g.Expect(f.String(text)).To(Equal(want))
		g.Expect(f.String(want)).To(Equal(want), "filtering twice")
	}
}

func TestBase64AtAnyOffset(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[!-~]{8,30}`).Draw(t, "secret")
		text := rapid.String().Draw(t, "before") + secret + rapid.String().Draw(t, "after")
		f := New()
		f.AddSecret(secret)
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			NewWithT(t).Expect(f.String(encoding.EncodeToString([]byte(text)))).To(ContainSubstring(Mask))
		}
	})
}

func TestJSON(t *testing.T) {
	g := NewWithT(t)
	f := New()
	f.AddVariable("PIN", "12345678")
	f.AddSecret("true")
	f.AddSecret(`a","bcdefg`)
	g.Expect(string(f.JSON([]byte(`{"\u00312345678": [12345678, 1.10, true, "a","bcdefg", "\\"]}`)))).
		To(Equal(`{"${env.PIN}": ["${env.PIN}", 1.10, true, "a","bcdefg", "\\"]}`))
	g.Expect(string(f.JSON([]byte(`{"cut": 12345678`)))).To(Equal(`"{\"cut\": ${env.PIN}"`))
	g.Expect(f.JSON(nil)).To(BeNil())

	rapid.Check(t, func(t *rapid.T) {
		secret := "s" + rapid.StringN(7, 20, -1).Draw(t, "secret") + "t"
		inner, _ := json.Marshal([]string{secret})
		raw, _ := json.Marshal(map[string]string{secret: string(inner)})
		f := New()
		f.AddSecret(secret)
		NewWithT(t).Expect(f.JSON(raw)).To(MatchJSON(`{"***": "[\"***\"]"}`))
	})
}

func TestReport(t *testing.T) {
	g := NewWithT(t)
	const token = "sk-live-0123456789"
	f := New()
	f.AddVariable("KEY", token)
	f.AddVariable("MODEL", "model-large")
	f.AddVariable("DB", "postgres")
	f.AddVariable("KIND", "scripted")
	f.AddSecret("write")
	command := []string{"server", token}
	raw := json.RawMessage(`{"k":"` + token + `","model":"model-large"}`)
	exchanges := []reports.Exchange{{Args: raw, Reply: &reports.Reply{Text: token, JSON: raw}}}
	report := &reports.Report{Suites: []reports.Suite{{
		Name:     "postgres server",
		Error:    "postgres said " + token + " in /tmp/w-17/a",
		Target:   reports.Target{Command: command},
		Catalogs: []reports.Catalog{{Tools: []reports.Tool{{Name: "write", Effect: reports.Write}, {Name: token}}}},
		Claims: []reports.Claim{{
			Result:   reports.Result{ID: "postgres-is-read-only", Reason: token},
			Holes:    []string{"write to postgres", token},
			Attempts: []reports.Attempt{{Exchanges: exchanges, Readings: []json.RawMessage{raw}, Changes: []reports.Change{{Path: token, After: raw}}}},
		}},
		Cases: []reports.Case{{Kind: reports.Scripted, Versions: reports.Versions{Model: "model-large"}, Trials: []reports.Trial{{
			Audit: raw, Comparison: []reports.CallPair{{Actual: &reports.ToolCall{Args: raw}}},
		}}}},
	}}}
	f.Report(report, Alias{regexp.MustCompile(`/tmp/w-\d+`), "${work}"})

	g.Expect(json.Marshal(report)).NotTo(Or(ContainSubstring(token), ContainSubstring("env.MODEL")))
	suite := report.Suites[0]
	g.Expect(suite.Error).To(Equal("${env.DB} said ${env.KEY} in ${work}/a"))
	g.Expect(suite.Name).To(Equal("postgres server"))
	g.Expect(suite.Claims[0].ID).To(Equal("postgres-is-read-only"))
	g.Expect(suite.Claims[0].Holes).To(HaveExactElements("write to postgres", "${env.KEY}"))
	g.Expect(suite.Catalogs[0].Tools[0]).To(Equal(reports.Tool{Name: "write", Effect: reports.Write}))
	g.Expect(suite.Cases[0].Kind).To(Equal(reports.Scripted))
	g.Expect(command[1]).To(Equal(token), "the suite's own data is left alone")
}

func TestConcurrentUse(t *testing.T) {
	f := New()
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			secret := fmt.Sprintf("secret-number-%d", i)
			f.AddSecret(secret)
			if got := f.String(secret); got != Mask {
				t.Errorf("got %q", got)
			}
		})
	}
	group.Wait()
}

func TestNoCutLeavesAPartOfASecret(t *testing.T) {
	const known, inURL = "QZXJ WKVQ\tZZXK QJXV", "KQJZXWVQZ"
	f := New()
	f.AddSecret(known)
	rapid.Check(t, func(t *rapid.T) {
		filler := rapid.SampledFrom([]string{"a ", "é", "line\n"}).Draw(t, "filler")
		pad := func(name string) string { return strings.Repeat(filler, rapid.IntRange(0, 1100).Draw(t, name)) }
		secrets := strings.Repeat(known+" postgres://app:"+inURL+"@db ", rapid.IntRange(1, 90).Draw(t, "copies"))
		text := pad("before") + secrets + pad("after")
		for _, short := range []string{Shorten(text, rapid.IntRange(0, 3000).Draw(t, "most")), Ends(text)} {
			NewWithT(t).Expect(f.String(short)).NotTo(MatchRegexp("[JKQWXZ]"))
		}
	})
	NewWithT(t).Expect([]string{Shorten("héllo", 2), Shorten("héllo", 5)}).To(Equal([]string{"hé…", "héllo"}))
}

func TestThePartsOfASecretAreMasked(t *testing.T) {
	const pem = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\nhkiGwBAQEFAASCBK\n-----END PRIVATE KEY-----"
	account, _ := json.MarshalIndent(map[string]any{"private_key": pem, "nested": map[string]any{"pin": "4711", "id": "robot-seven"}}, "", " ")
	for value, parts := range map[string][]string{
		pem:                                    {"MIIEvQIBADANBgkq", "hkiGwBAQEFAASCBK"},
		strings.ReplaceAll(pem, "\n", `\n`):    {"hkiGwBAQEFAASCBK"},
		string(account):                        {"hkiGwBAQEFAASCBK", "4711", "robot-seven"},
		"host=db user=app password=opensesame": {"opensesame"},
		"host=db password='open sesame' auth=true": {"open sesame"},
		"Server=db;User Id=sa;Pwd=opensesame;":     {"opensesame"},
	} {
		f := New()
		f.AddVariable("V", value)
		for _, part := range parts {
			NewWithT(t).Expect(f.String("db app true: " + part)).To(Equal("db app true: " + Mask))
		}
	}
}

func TestKeysInACommand(t *testing.T) {
	for command, want := range map[string]string{
		"server --api-key opensesame --token=closesesame":      "server --api-key *** --token=***",
		"server -t ghp_abcdefghijkl --key Zx81kQp0Lm3vB7":      "server -t *** --key ***",
		"docker -e DB_PASSWORD=opensesame -H X-Api-Key:sesame": "docker -e DB_PASSWORD=*** -H X-Api-Key:***",
		"server --secret /wJalr/K7MDENG":                       "server --secret ***",
		"server --auth none --max-token 4096 --key name --token ${token} --credentials " + filepath.Join(t.TempDir(), "a.json"):                              "",
		"uvx git+https://host/a@" + strings.Repeat("a1", 20) + " image@sha256:" + strings.Repeat("a1", 32) + " --token-url https://host/oauth2/abcdef123456": "",
	} {
		f := New()
		f.AddCommand(strings.Fields(command))
		NewWithT(t).Expect(f.String(command)).To(Equal(cmp.Or(want, command)))
	}
}

func TestASettingIsMaskedByItsName(t *testing.T) {
	f := New()
	f.AddSetting("DB_PASS", "hunter-two")
	f.AddSetting("MYSQL_PWD", "open-sesame")
	f.AddCommand([]string{"curl", "--user", "bob:swordfish", "--user", "1000:1000"})
	f.AddSetting("", "app:marlinspike@tcp(localhost:3306)/shop")
	f.AddSetting("--config", `{"db": {"password": "correct-horse", "name": "the-cache"}}`)
	f.AddSetting("BYPASS", "the-cache")
	f.AddSetting("SLACK_WEBHOOK_URL", "https://hooks.example/services/T01/a1B2c3D4e5F6g7H8")
	NewWithT(t).Expect(f.String("correct-horse marlinspike bob:swordfish 1000 hunter-two open-sesame the-cache /T01/a1B2c3D4e5F6g7H8")).To(Equal("*** *** bob:*** 1000 *** *** the-cache /T01/***"))
}
