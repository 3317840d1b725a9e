apiVersion: xxljob.dev/v1alpha1
kind: XxlCalendar
metadata:
  name: workdays
spec:
  weekdays: [Mon, Tue, Wed, Thu, Fri]
  exclude: ["2027-01-01", "2027-10-01"]
  include: ["2027-10-09"]
