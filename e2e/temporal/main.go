// Runs the benchmark's two graphs on Temporal, with activities that start the same command as the operator's steps.
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"time"

	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

const queue = "bench"

// Step returns the millisecond at which it started.
func Step() (int64, error) {
	started := time.Now().UnixMilli()
	return started, exec.Command("true").Run()
}

// Stages runs so many steps at once in each stage, and returns the time from the first start to the last.
func Stages(ctx workflow.Context, widths []int) (int64, error) {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	var first, last int64
	for stage, width := range widths {
		steps := make([]workflow.Future, width)
		for index := range steps {
			steps[index] = workflow.ExecuteActivity(ctx, Step)
		}
		for _, step := range steps {
			if err := step.Get(ctx, &last); err != nil {
				return 0, err
			}
		}
		if stage == 0 {
			first = last
		}
	}
	return last - first, nil
}

// The arguments are the server's address, and the width of each stage.
func main() {
	var widths []int
	for _, word := range os.Args[2:] {
		width, err := strconv.Atoi(word)
		check(err)
		widths = append(widths, width)
	}
	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	server, err := client.Dial(client.Options{HostPort: os.Args[1], Logger: sdklog.NewStructuredLogger(quiet)})
	check(err)
	defer server.Close()

	steps := worker.New(server, queue, worker.Options{MaxConcurrentActivityTaskPollers: 16})
	steps.RegisterWorkflow(Stages)
	steps.RegisterActivity(Step)
	check(steps.Start())
	defer steps.Stop()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	run, err := server.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: queue}, Stages, widths)
	check(err)
	var millis int64
	check(run.Get(ctx, &millis))
	fmt.Println(millis)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
