package guard

import (
	"encoding/json"
	"testing"
)

func TestAnEffectRepeatsAnotherButForItsKey(t *testing.T) {
	for _, tc := range []struct {
		was, now string
		want     bool
	}{
		{`{"order":"old"}`, `{"order":"old"}`, true},
		{`{"order":"old","key":"old"}`, `{"order":"old","key":"new"}`, true},
		{`{"order":"new","key":"old"}`, `{"order":"new","key":"new"}`, true},
		{`{"order":"a","key":"old"}`, `{"order":"b","key":"new"}`, false},
		{`{"order":"a","gift":true}`, `{"order":"a"}`, false},
		{`5`, `5`, true},
		{`5`, `6`, false},
	} {
		earlier := Sent{key: "old", Write: Plan{Action: &Action{Arguments: json.RawMessage(tc.was)}}}
		c := &call{Key: "new", tool: &tool{}}
		if got := c.repeats(earlier, &Action{Arguments: json.RawMessage(tc.now)}); got != tc.want {
			t.Errorf("%s after %s: repeats = %t", tc.now, tc.was, got)
		}
	}
}
