"""Working together: `team` joins the devices of a process, and `ranks` the processes of a job."""
