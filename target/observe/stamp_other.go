//go:build !linux && !darwin

package observe

import "io/fs"

// stampOf has no change time here, so no stamp is trusted and every file is read every time.
func stampOf(info fs.FileInfo) stamp {
	return stamp{size: info.Size(), modified: info.ModTime().UnixNano()}
}
