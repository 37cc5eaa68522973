package private

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/conf"
)

func scrubbed(value any) any {
	s := NewScrubber()
	s.Learn("", value)
	return s.Clean(value)
}

func TestPrivateValuesAreReplaced(t *testing.T) {
	const mail, phone, token = "person1@domain1.example", "+12025550101", "replaced-token-1"
	for text, want := range map[string]string{
		"Write to <Ann.O'Neil+x@Acme.co.uk>, ann.o'neil+x@acme.co.uk.":                 "Write to <" + mail + ">, " + mail + ".",
		"jörg@müller.de and bo@acme.io":                                                mail + " and person2@domain2.example",
		"dana@ourco.test, dana@outsider.test, bo@ourco.test: only ourco.test":          mail + ", person1@domain2.example, person2@domain1.example: only domain1.example",
		"4242 4242 4242 4242 12/29, 4242-4242-4242-4242, order 7 378282246310005.":     "4000000000000010 12/29, 4000000000000010, order 7 4000000000000028.",
		"to DE89 3704 0044 0532 0130 00 EUR or de89370400440532013000":                 "to " + ibanStandIn(1) + " EUR or " + ibanStandIn(1),
		"ref_4242424242424242 and IBANDE89370400440532013000":                          "ref_4000000000000010 and IBAN" + ibanStandIn(1),
		"BE68 5390 0754 7034 or NO9386011117947":                                       ibanStandIn(1) + " or " + ibanStandIn(2),
		`{"a":"x\n4242424242424242\tDE89370400440532013000\\n+442079460958"}`:          `{"a":"x\n4000000000000010\t` + ibanStandIn(1) + `\\n` + phone + `"}`,
		`"\nj\u00f6rg@m\u00fcller.de", jörg&#64;müller.de`:                             `"\n` + mail + `", ` + mail,
		"bo@ourco.test of www.OurCo.test, 4242.4242.4242.4242":                         mail + " of www.domain1.example, 4000000000000010",
		"https://x.test/?to=bo%40acme.io":                                              "https://x.test/?to=" + mail,
		"+1 (415) 867-5309, or 415.867.5309, or (415) 867-5309":                        phone + ", or " + phone + ", or " + phone,
		"ring +44 20 7946 0958 or 020 7946 0958":                                       "ring " + phone + " or " + phone,
		"07700 900123 and 06 12 34 56 78":                                              phone + " and +12025550102",
		"My phone number is 4158675309.":                                               "My phone number is " + phone + ".",
		"Authorization: Bearer abc.DEF-123_xyz":                                        "Authorization: Bearer " + token,
		"key sk-" + "ant-api03-Abc_def-123.":                                           "key " + token + ".",
		"ghp" + "_abcdefgh12345678 then AKIA" + "ABCDEFGHIJKLMNOP":                     token + " then replaced-token-2",
		"eyJhbGciOi.eyJzdWIiOi.c2ln":                                                   token,
		"postgres://app:hunter2@db.internal/app":                                       "postgres://app:" + token + "@db.internal/app",
		"my password is hunter22, ok":                                                  "my password is " + token + ", ok",
		"DB_PASSWORD=hunter2 ok":                                                       "DB_PASSWORD=" + token + " ok",
		"{'password': 'open sesame', 'name': 'Ann Other'}":                             "{'password': '" + token + "', 'name': 'Ann Other'}",
		"<user>someone</user><apiKey>opensesame</apiKey>":                              "<user>someone</user><apiKey>" + token + "</apiKey>",
		"logo@2x.png from bo@2x.io":                                                    "logo@2x.png from " + mail,
		"tel:+4915112345678":                                                           "tel:" + phone,
		"bo@eu.ourco.test, bo@ourco.test, bo@us.ourco.test":                            "person1@sub1.domain1.example, " + mail + ", person1@sub2.domain1.example",
		"/reset?token=a1b2c3d4e5&x=1":                                                  "/reset?token=" + token + "&x=1",
		"+1\u00a0415\u00a0555\u00a02671 or 415\u2011555\u20112671":                     phone + " or " + phone,
		"5555\u202f5555\u202f5555\u202f4444, 5555 \u2013 5555 \u2013 5555 \u2013 4444": "4000000000000010, 4000000000000010",
		"password=Xk9&mQ2vLp8zRt4w and password=Zq7;hT5nBw3yKd6s":                      "password=" + token + " and password=replaced-token-2",
		"请把报告发给dana@ourco.test并且不要发给别人, dana@ourco.testに送って":                           "请把报告发给" + mail + "并且不要发给别人, " + mail + "に送って",
		"id 0123456789abcdef0123456789abcdef":                                          "id " + token,
		"-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----":                  token,
	} {
		NewWithT(t).Expect(scrubbed(text)).To(Equal(want))
	}
}

func TestOtherValuesAreKept(t *testing.T) {
	for _, text := range []string{
		"2024-05-15T03:04:05+02:00", "on 01/02/2024 or 05-15-2024 at 09:30", "order 1234567890 for $1,299.00", "192.168.100.1234", "v1.2.3 of pkg@1.2.3",
		"123e4567-e89b-12d3-a456-426614174000", "credit_card_4421486", `caf\u00e9 &#64;`, "order 4242424242424241", "at 1798894093978", "DE88370400440532013000", "the password is wrong", "a bearer of bad news", "Basic economy, task-12345678",
	} {
		NewWithT(t).Expect(scrubbed(text)).To(Equal(text))
	}
}

func TestAValueKnownByItsKeyIsReplacedEverywhere(t *testing.T) {
	value, _ := conf.FromJSON([]byte(`["use opensesame, 8675309",{"api_key":"opensesame","mobile":8675309,"max_tokens":4096,"bo@acme.io":1}]`))
	NewWithT(t).Expect(conf.ToJSON(scrubbed(value))).To(MatchJSON(
		`["use replaced-token-1, +12025550101",{"api_key":"replaced-token-1","mobile":12025550101,"max_tokens":4096,"person1@domain1.example":1}]`))
}

func TestStandInsPassTheChecksOfWhatTheyReplace(t *testing.T) {
	for n := 1; n < 200; n++ {
		NewWithT(t).Expect(isCardNumber(cardStandIn(n)) && isIBAN(ibanStandIn(n))).To(BeTrue(), "%d", n)
	}
}

func TestAKeyAlsoNamesTheValueInsideIt(t *testing.T) {
	value, _ := conf.FromJSON([]byte(`{"password":{"value":"opensesame","kind":"plain"},"phone":{"number":"4155550123"}}`))
	NewWithT(t).Expect(conf.ToJSON(scrubbed(value))).To(MatchJSON(`{"password":{"value":"replaced-token-1","kind":"plain"},"phone":{"number":"+12025550101"}}`))
}

func TestANameBesideAValueSaysWhatItIs(t *testing.T) {
	value, _ := conf.FromJSON([]byte(`[{"name":"X-Api-Key","value":"opensesame"},{"Key":"DB_PASSWORD","Value":"letmein"},{"name":"Accept","value":"text/html"}]`))
	NewWithT(t).Expect(conf.ToJSON(scrubbed(value))).To(MatchJSON(
		`[{"name":"X-Api-Key","value":"replaced-token-1"},{"Key":"DB_PASSWORD","Value":"replaced-token-2"},{"name":"Accept","value":"text/html"}]`))
}

func TestAPasswordUnderAShortOrAVariablesNameIsReplaced(t *testing.T) {
	g := NewWithT(t)
	for text, want := range map[string]string{
		"DB_HOST=primary\nDB_PASS=hunter3":       "DB_HOST=primary\nDB_PASS=replaced-token-1",
		`A=1\nSMTP_PASSWORD="correcthorse"\nB=2`: `A=1\nSMTP_PASSWORD="replaced-token-1"\nB=2`,
		"Server=primary;Pwd=correcthorse;":       "Server=primary;Pwd=replaced-token-1;",
		"{'pass': 'correcthorse'}":               "{'pass': 'replaced-token-1'}",
	} {
		g.Expect(scrubbed(text)).To(Equal(want))
	}
	g.Expect(scrubbed(map[string]any{"pwd": "zzTop99"})).To(Equal(map[string]any{"pwd": "replaced-token-1"}))
	for _, kept := range []any{
		"PWD=/srv/desk BYPASS=enabled DB_PASS=$FROM_VAULT", "connect(password=supplied)",
		map[string]any{"pwd": "/srv/desk", "pass": json.Number("1200")}, map[string]any{"pass": "true"},
	} {
		g.Expect(scrubbed(kept)).To(Equal(kept))
	}
}

func TestANamedSecretIsReplacedInAnyNotation(t *testing.T) {
	for secret, texts := range map[string][]string{
		"opensesame": {
			"Password: @", "- **Password:** @\n- Next", "**API key**: `@`", "Your temporary password: @. Change it.", "password => '@'", "password = @",
			"client_secret: |\n  @\nuser: bo", "Authorization: Token @", "mysql --password @ -h db", "user=bo passphrase=@ ok=yes", "curl -s -u admin:@ localhost",
			"mysqldump -u root -p@ db", "docker login -u bo -p @", "redis-cli -a @ ping", "https://hooks.slack.com/services/T0/B0/@",
			`{"secrets":{"db":"@","name":"production"}}`, `{"api_keys":["@"]}`, `["mysql","--password","@"]`,
		},
		"hunter22": {
			`{"dbPass":"@"}`, `{"SMTPPwd":"@"}`, `{"passcode":"@"}`, `{"password1":"@"}`, `{"password_confirmation":"@"}`, `{"SecretString":"@"}`, "{'password2': '@'}",
			"host=db user=sa pwd=@ db=x", "level=info secret_key=@", "It fails with pwd=@. Ring me.", "java -Ddb.pwd=@ -jar x", "Login(user=bo, dbPass=@)",
		},
		"open sesame 2":  {"Password: @ (for now)", `login(password="@")`},
		`open \" sesame`: {`got "password": "@"`},
		"a1b2c3d4e5":     {"AccountKey=@;Suffix=core", "STRIPE_KEY=@", "/file?v=1&sig=@", "/map?key=@&z=3", `[["Authorization","@"]]`, `{"signing_key":"@"}`},
	} {
		for _, text := range texts {
			got := scrubbed(ValueOf(strings.Replace(text, "@", secret, 1)))
			NewWithT(t).Expect(got).To(Equal(ValueOf(strings.Replace(text, "@", "replaced-token-1", 1))))
		}
	}
	for _, text := range []string{
		"Password: required", `{"token":"********"}`, "Payment authorization: approved.", "Boarding pass: issued", "Tokens: 1,200 in all",
		"Sign in with a password: it is safer that way", "max_tokens: 100000", "SORT_KEY=created", "login --password --verbose",
		`{"required":["password","address"]}`, `{"tokens":{"input":123456}}`, `{"secrets":[{"title":"production"}]}`, `{"key":"PROJ-1234"}`,
		`{"idempotency_key":"a1b2c3d4e5"}`, `{"key":"report2024.pdf"}`, `{"firstPass":"true"}`, `{"passRate":"ninety"}`, `{"secretName":"production"}`, `{"idempotencyKey":"a1b2c3d4e5"}`,
		"open(user=name, pwd=supplied, db=x)", "in pwd=/srv/desk2 bypass=enabled max_tokens=100000",
	} {
		NewWithT(t).Expect(scrubbed(ValueOf(text))).To(Equal(ValueOf(text)))
	}
}
