package transcript

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/internal/lists"
)

// possibleRuns splits messages that name no conversation wherever another may begin:
// where the system prompt comes again, or an id of the program's own changes.
func possibleRuns(whole *conversation) (parts []*conversation) {
	rows := lists.Map(whole.source, objectOf)
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(rows[0])), func(name string) bool { return !groupsRows(name, rows) })
	byKey, prompts := map[string]*conversation{}, map[string]int{}
	for i, row := range rows {
		var key string
		for _, name := range ids {
			key += row[name].Raw + ","
		}
		if start := startOfPrompt(row); start != "" && start == startOfPrompt(rows[0]) {
			prompts[key]++
		}
		key += fmt.Sprint(prompts[key])
		if byKey[key] == nil {
			byKey[key] = newConversation()
			parts = append(parts, byKey[key])
		}
		byKey[key].source = append(byKey[key].source, whole.source[i])
	}
	if len(parts) == 1 {
		return nil
	}
	for _, part := range parts {
		part.readEach("message", part.source, part.readMessage)
		if part.err != nil {
			return nil // a call and its reply are in one conversation
		}
	}
	return slices.DeleteFunc(parts, func(part *conversation) bool { return !slices.ContainsFunc(part.turns, (*turn).isMessage) })
}

// startOfPrompt leaves out the rest of a system message, which may hold a date or a user's name.
func startOfPrompt(row object) string {
	if roles[row.text("role", "type")] != system {
		return ""
	}
	return fmt.Sprintf("%.20s", replyText(row.get("content")))
}

// groupsRows reports whether every row has this id, and its values, which are several, each begin before the agent speaks.
func groupsRows(name string, rows []object) bool {
	if !strings.HasSuffix(name, "id") && !slices.Contains([]string{"conversation", "session", "thread"}, name) {
		return false
	}
	seen := map[string]bool{}
	for _, row := range rows {
		role := roles[row.text("role", "type")]
		if !row.has(name) || !seen[row[name].Raw] && role != model.User && role != system {
			return false
		}
		seen[row[name].Raw] = true
	}
	return len(seen) > 1
}
