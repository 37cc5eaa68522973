//go:build unix

package host

import (
	"math"
	"os"
	"syscall"
)

// claim makes a file with a lock that ends with this process. It has its name only once it is locked.
func claim(path string) (*os.File, error) {
	file, err := os.Create(path + ".new")
	if err != nil {
		return nil, err
	}
	if !lock(file) {
		return file, nil // with no locks on this file system, the folder is never taken for abandoned
	}
	return file, os.Rename(file.Name(), path)
}

// isAbandoned reports whether a folder is the user's own, and has a claim that nobody holds.
func isAbandoned(root, claim string) bool {
	info, err := os.Lstat(root)
	if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return false
	}
	file, err := os.Open(claim)
	if err != nil {
		return false
	}
	defer file.Close()
	return lock(file)
}

func lock(file *os.File) bool {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}

// MaxWorlds is how many worlds fit in the limit on open files.
func MaxWorlds() int {
	const reserved, perWorld = 48, 24
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt
	}
	return max(1, (int(min(limit.Cur, math.MaxInt32))-reserved)/perWorld)
}
