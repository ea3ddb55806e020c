package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// SplitCores pins this process to the last CPU that it may use, and returns
// the first one, for servers.
func SplitCores() (serverCore int, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return 0, err
	}
	var cores []int
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	if len(cores) < 2 {
		return 0, errors.New("two CPUs are needed: one for the server and one for the load")
	}
	threads, err := os.ReadDir("/proc/self/task")
	if err != nil {
		return 0, err
	}
	for _, thread := range threads {
		id, err := strconv.Atoi(thread.Name())
		if err != nil {
			return 0, err
		}
		if err := pinThread(id, cores[len(cores)-1]); err != nil {
			return 0, err
		}
	}
	runtime.SetDefaultGOMAXPROCS() // by itself it would notice a second later, at the first job's expense
	return cores[0], nil
}

func pinThread(id, core int) error {
	var set unix.CPUSet
	set.Set(core)
	return unix.SchedSetaffinity(id, &set)
}

// startPinned starts cmd from a pinned thread, so that the child sees one CPU
// from its first instruction. The child dies with this process.
func startPinned(cmd *exec.Cmd, core int) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if core == AnyCore {
		return cmd.Start()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var own unix.CPUSet
	if err := unix.SchedGetaffinity(0, &own); err != nil {
		return err
	}
	if err := pinThread(0, core); err != nil {
		return err
	}
	return errors.Join(cmd.Start(), unix.SchedSetaffinity(0, &own))
}

// cpuTime reads the process's CPU clock, which counts nanoseconds. Only its
// children's time comes from /proc, which counts hundredths of a second.
func cpuTime(pid int) (time.Duration, error) {
	clock := int32(^pid<<3 | 2) // as clock_getcpuclockid(3) computes it
	var own unix.Timespec
	if err := unix.ClockGettime(clock, &own); err != nil {
		return 0, fmt.Errorf("CPU time of process %d: %w", pid, err)
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// These are fields 3 onward of proc_pid_stat(5); cutime and cstime are 16 and 17.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	user, userErr := strconv.Atoi(fields[16-3])
	system, systemErr := strconv.Atoi(fields[17-3])
	children := time.Duration(user+system) * 10 * time.Millisecond
	return time.Duration(own.Nano()) + children, errors.Join(userErr, systemErr)
}

// Hardware describes this machine.
func Hardware() (string, error) {
	cpus, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return "", err
	}
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return "", err
	}
	model := field(string(cpus), "model name")
	if strings.Contains(field(string(cpus), "flags"), "hypervisor") {
		model += " (virtual)"
	}
	return fmt.Sprintf("%s, %d CPUs, Linux %s, %s", model, runtime.NumCPU(),
		unix.ByteSliceToString(system.Release[:]), runtime.GOARCH), nil
}
