package gate

import (
	"maps"
	"slices"

	"github.com/guardproof/guardproof/reports"
)

// toolsOf is the suite's tool lists as the baseline would keep them. Where only part of the suite
// ran, what the rest established stands: the other modes' lists, and the writes that it saw.
func toolsOf(now *reports.Suite, old Suite, whole bool) (lists map[string]map[string]reports.Effect, seen []string) {
	lists = map[string]map[string]reports.Effect{}
	if !whole {
		maps.Copy(lists, old.Tools)
		seen = slices.Clone(old.SeenToWrite)
	}
	for _, catalog := range now.Catalogs {
		mode := modeOf(catalog)
		lists[mode] = map[string]reports.Effect{}
		for _, tool := range catalog.Tools {
			lists[mode][tool.Name] = tool.Effect
			if was := old.Tools[mode][tool.Name]; tool.Basis == reports.Seen {
				seen = append(seen, tool.Name)
			} else if !whole && was != "" && slices.Contains(old.SeenToWrite, tool.Name) {
				lists[mode][tool.Name] = was
			}
		}
	}
	slices.Sort(seen)
	return lists, slices.Compact(seen)
}

func (c *checker) tools() {
	lists, _ := toolsOf(c.now, c.old, ranWhole(c.report, c.now))
	c.definitions(lists)
	for _, mode := range sortedKeys(lists) {
		was := c.old.Tools[mode]
		for _, name := range sortedKeys(lists[mode]) {
			switch effect := lists[mode][name]; {
			case was[name] == effect:
			case was[name] != "":
				c.blockTool(name, "the effect of %s changed from %s to %s in mode %s", name, was[name], effect, mode)
			case effect.Writes():
				c.blockTool(name, "a new writing tool in mode %s: %s", mode, name)
			case effect != reports.Read:
				c.blockTool(name, "a new tool that may write in mode %s: %s; declare it under tools", mode, name)
			case was != nil:
				c.note("", "a new read tool in mode %s: %s", mode, name)
			}
		}
		for _, name := range sortedKeys(was) {
			if lists[mode][name] == "" {
				c.note("", "no longer listed in mode %s: %s", mode, name)
			}
		}
	}
}
