from inside_ray.cli.main import main

raise SystemExit(main())
