package draft

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/conf"
)

func TestASwitchIsTakenOffACommand(t *testing.T) {
	for given, want := range map[string]string{
		"s --read-only a": "s a", "s a --readOnly true": "s a", "s --mode readonly a": "s a", "s --access=read-only": "s",
		"s --read-only false": "", "s --read-only=0": "", "s --user readonly": "", "s --no-read-only": "", "s @acme/readonly": "",
	} {
		var command []conf.Text
		for word := range strings.FieldsSeq(given) {
			command = append(command, conf.Text(word))
		}
		found, rest, _ := TakeSwitch(command, map[string]conf.Text{"DB_USER": "readonly", "READONLY_TOKEN": "abc"})
		got := ""
		if found != nil {
			got = strings.Join(conf.Strings(rest), " ")
		}
		NewWithT(t).Expect(got).To(Equal(want), given)
	}
}

func TestSwitchesInAText(t *testing.T) {
	var modes []string
	for _, found := range SwitchesIn("", "Use `--read-only`, APP_READONLY or \"APP_MODE\": \"readonly\". NOTE: readonly. --disable-read-only --user readonly") {
		modes = append(modes, Written(found.Mode()))
	}
	NewWithT(t).Expect(modes).To(Equal([]string{`{args: ["--read-only"]}`, `{env: {APP_READONLY: "true"}}`, `{env: {APP_MODE: "readonly"}}`}))
}

func TestInitDraftsItsOwnSettingsAndQuotesOnlyTheServer(t *testing.T) {
	g := NewWithT(t)
	text := draftText(t, Source{Command: []string{"server"}, Env: []string{"GIT_BASE_DIR=${work}", "APP_PERMISSION_MODE=readonly"}}, listingOf(t, `[
		{"name": "create_tag", "inputSchema": {"properties": {"path": {}, "dryRun": {"type": "boolean"}, "force_remove_emojis": {"type": "boolean"}}}}]`))
	loaded, err := loadText(t.TempDir(), text)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(loaded.Claims).To(HaveExactElements(HaveField("ID", "read-only-mode"), HaveField("ID", "stays-in-its-folders"), HaveField("ID", "create-tag-dry-run")))
	g.Expect(loaded.Claims).To(HaveEach(HaveField("Says", "")))
}
