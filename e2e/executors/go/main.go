// An unmodified Go executor.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	xxl "github.com/xxl-job/xxl-job-executor-go"
)

// The library keeps no logs of its own.
var logs sync.Map

func note(line string) {
	fmt.Println(line)
	if seen, err := os.OpenFile("seen.txt", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644); err == nil {
		defer seen.Close()
		fmt.Fprintln(seen, line)
	}
}

func work(ctx context.Context, run *xxl.RunReq) string {
	params := run.ExecutorParams
	if strings.HasPrefix(params, "count") {
		params = fmt.Sprint(params, " ", run.LogID)
	}
	note("started " + params)
	logs.Store(run.LogID, "working on "+params+"\n")
	if strings.HasPrefix(params, "fail") {
		panic("余额不足")
	}
	// Works until the file exists, whatever it is told meanwhile.
	if file, found := strings.CutPrefix(params, "until "); found {
		for _, err := os.Stat(file); err != nil; _, err = os.Stat(file) {
			time.Sleep(50 * time.Millisecond)
		}
		note("finished " + params)
	}
	if strings.HasPrefix(params, "sleep") {
		pause, err := time.ParseDuration(strings.TrimPrefix(params, "sleep "))
		if err != nil {
			pause = 10 * time.Minute
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			note("interrupted " + params)
			panic(ctx.Err())
		}
	}
	return "done"
}

func readLog(request *xxl.LogReq) *xxl.LogRes {
	page := xxl.LogResContent{FromLineNum: request.FromLineNum}
	if line, found := logs.Load(request.LogID); found && request.FromLineNum <= 1 {
		page.ToLineNum, page.LogContent = 1, line.(string)
	}
	return &xxl.LogRes{Code: xxl.SuccessCode, Content: page}
}

func main() {
	port := os.Getenv("XXL_JOB_EXECUTOR_PORT")
	executor := xxl.NewExecutor(
		xxl.ServerAddr(os.Getenv("XXL_JOB_ADMIN_ADDRESSES")),
		xxl.AccessToken(os.Getenv("XXL_JOB_ACCESSTOKEN")),
		xxl.RegistryKey(os.Getenv("XXL_JOB_EXECUTOR_APPNAME")),
		xxl.ExecutorIp("127.0.0.1"),
		xxl.ExecutorPort(port),
	)
	executor.Init()
	executor.RegTask("work", work)
	// The library keeps a run's state in its handler, so jobs that run at once need one each.
	for number := 0; number < 1000; number++ {
		executor.RegTask(fmt.Sprint("work", number), work)
	}
	executor.LogHandler(readLog)
	// The library's own server would listen on every interface.
	http.HandleFunc("/run", executor.RunTask)
	http.HandleFunc("/kill", executor.KillTask)
	http.HandleFunc("/log", executor.TaskLog)
	http.HandleFunc("/beat", executor.Beat)
	http.HandleFunc("/idleBeat", executor.IdleBeat)
	log.Fatal(http.ListenAndServe("127.0.0.1:"+port, nil))
}
